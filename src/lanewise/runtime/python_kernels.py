"""`cuda.jit`: Python functions as kernels."""

from __future__ import annotations

import builtins
import inspect
import math
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial, update_wrapper
from typing import Any

import numpy as np

from lanewise.backend.gpu.code import GpuOptions
from lanewise.errors import CompileError, KernelError, LaunchError
from lanewise.frontend.python import PythonFunction, Signature, parse_signature, translate
from lanewise.frontend.python.carriers import carried
from lanewise.frontend.python.signatures import SUPPORTED, is_supported
from lanewise.frontend.python.source import mentions
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel
from lanewise.ir.signature import (
    Argument,
    ArrayArgument,
    ScalarArgument,
    TupleArgument,
)
from lanewise.runtime.arguments import fleeting, named_leaves, plain, type_of
from lanewise.runtime.dispatch import Dispatcher, Launch
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.grid_sync import GridLaunch, max_blocks
from lanewise.runtime.variants import Setting

OPTIONS = "device", "fastmath", "debug", "max_registers", "launch_bounds"
# Every call is inlined, every op keeps its line, and the optimizer changes no result.
_WITHOUT_EFFECT = frozenset(
    {"cache", "forceinline", "inline", "lineinfo", "lto", "opt", "shared_memory_carveout"}
)


class JitFunction(PythonFunction, Dispatcher):
    def __init__(
        self,
        function: Callable[..., Any],
        signatures: Sequence[Any] = (),
        *,
        device: bool = False,
        fastmath: bool = False,
        debug: bool | None = False,
        max_registers: int | None = None,
        launch_bounds: int | tuple[int, ...] | None = None,
        **others: Any,
    ) -> None:
        function = getattr(function, "py_func", function)
        self.signatures = [parse_signature(signature) for signature in signatures]
        only = self.signatures[0] if len(self.signatures) == 1 else None
        PythonFunction.__init__(self, function, only, bool(fastmath))
        Dispatcher.__init__(self)
        update_wrapper(self, function, updated=())
        if unknown := sorted(name for name in others.keys() - _WITHOUT_EFFECT if others[name]):
            problem = f"`cuda.jit` has no option `{unknown[0]}`"
            raise CompileError(problem, "Leave it out.", self.location)
        self.name, self.device, self.debug = function.__name__, device, bool(debug)
        self.max_registers = max_registers
        self.launch_bounds = (launch_bounds,) if isinstance(launch_bounds, int) else launch_bounds
        self.number_types = [*map(_number_type, only.arguments)] if only else []
        self._parameters = inspect.signature(function, follow_wrapped=False)

    def __repr__(self) -> str:
        return f"<{'device function' if self.device else 'kernel'} {self.name} at {self.location}>"

    def __reduce__(self) -> Any:
        """By name where that finds it again, and else with its code and its source."""
        module = sys.modules.get(self.__module__)
        if self.__module__ != "__main__" and getattr(module, self.name, None) is self:
            return self.name
        import cloudpickle

        options = {name: getattr(self, name) for name in OPTIONS}
        source = {"location": self.location, "_source_lines": self._source_lines}
        return _unpickled, (cloudpickle.dumps(self.py_func), self.signatures, options), source

    def accept(self, arguments: tuple[Any, ...]) -> dict[str, Any]:
        if self.device:
            remedy = "Call it from a kernel, or leave out `device=True`."
            raise LaunchError(f"`{self.name}` is a device function", remedy, self.location)
        named = self._named(arguments[:-1] if self.cooperative else arguments)
        if self.signatures:
            accepted = self._by_signature(named)
        else:
            accepted = {name: plain(given, name) for name, given in named.items()}
        for name, leaf in named_leaves([*accepted.values()], [*accepted]):
            if not is_supported(leaf.dtype):
                raise LaunchError(f"argument `{name}` has the type {leaf.dtype}", SUPPORTED)
        if self.cooperative:
            accepted["the grid's arrivals"] = plain(arguments[-1], "")
        return {name: carried(argument, named.get(name)) for name, argument in accepted.items()}

    def hastily_accepted(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        if self.number_types:
            arguments = tuple(x.item() if isinstance(x, np.number) else x for x in arguments)
        return tuple(map(carried, map(fleeting, arguments), arguments))

    @cached_property
    def cooperative(self) -> bool:
        """Whether it may synchronize its grid. Such a launch adds an argument of its own."""
        return mentions(self.py_func, "this_grid")

    def launch_with(self, geometry: Geometry) -> Launch:
        return (GridLaunch if self.cooperative else _DebugLaunch if self.debug else Launch)(
            self, geometry
        )

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        return max_blocks()

    @property
    def overloads(self) -> dict[Any, JitFunction]:
        """Numba has an object for each signature. Here one serves all."""
        return defaultdict(lambda: self, dict.fromkeys(self.signatures, self))

    def specialize(self, *arguments: Any) -> JitFunction:
        """A launch already finds the code for its arguments' types as quickly as it could."""
        return self

    def _named(self, arguments: tuple[Any, ...]) -> dict[str, Any]:
        try:
            bound = self._parameters.bind(*arguments).arguments
        except TypeError as error:
            problem = f"`{self.name}` cannot take {len(arguments)} arguments: {error}"
            remedy = f"Pass ({', '.join(self._parameters.parameters)})."
            raise LaunchError(problem, remedy, self.location) from None
        named = {}
        for name, given in bound.items():
            if self._parameters.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
                named.update({f"{name}[{n}]": item for n, item in enumerate(given)})
            else:
                named[name] = given
        return named

    def _by_signature(self, named: dict[str, Any]) -> dict[str, Any]:
        """Takes the signature that the arguments have, or else the nearest that they convert to."""
        types = tuple(type_of(plain(given, name)) for name, given in named.items())
        refusals = []
        for signature in sorted(self.signatures, key=partial(_distance, types)):
            try:
                return self._converted(named, signature)
            except LaunchError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _converted(self, named: dict[str, Any], signature: Signature) -> dict[str, Any]:
        if len(named) != len(signature.arguments):
            problem = f"`{self.name}` declares {len(signature.arguments)} types"
            raise LaunchError(problem, "Pass one argument for each.", self.location)
        pairs = zip(named.items(), signature.arguments, strict=True)
        return {name: _as_declared(given, name, declared) for (name, given), declared in pairs}

    def translate(self, types: Sequence[Argument], setting: Setting) -> Kernel:
        if self.launch_bounds and math.prod(setting.block) > self.launch_bounds[0]:
            problem = f"the block {setting.block} is larger than the kernel's `launch_bounds`"
            remedy = f"Use at most {self.launch_bounds[0]} threads in a block."
            raise LaunchError(problem, remedy, self.location)
        block, _, warp_size, check, _ = setting
        kernel = translate(
            self,
            types,
            block=block,
            warp_size=warp_size,
            debug=self.debug,
            check=check,
            syncs_grid=self.cooperative,
        )
        prints = (op for op in kernel.body.walk() if op.opcode is ops.PRINT)
        if self.cooperative and setting.target == "cpu" and (op := next(prints, None)):
            problem = "on the CPU, a kernel that synchronizes its grid cannot print"
            raise CompileError(problem, "Store the values in an array.", op.location)
        return kernel

    def gpu_options(self) -> GpuOptions:
        min_blocks = (*(self.launch_bounds or ()), None, None)[1]
        return GpuOptions(self.debug, self.fastmath, self.max_registers, min_blocks)


def _unpickled(
    function: bytes, signatures: list[Signature], options: dict[str, Any]
) -> JitFunction:
    return JitFunction(pickle.loads(function), signatures, **options)


class _DebugLaunch(Launch):
    """The `KernelError` from a `raise` is also of the class that was raised."""

    def __call__(self, *arguments: Any) -> None:
        try:
            super().__call__(*arguments)
        except KernelError as error:
            names = vars(builtins) | inspect.unwrap(self._dispatcher).__globals__
            is_index = error.index is not None
            raised = IndexError if is_index else names.get(re.split("[:,]", error.problem)[0])
            if not (isinstance(raised, type) and issubclass(raised, Exception)):
                raise
            both = _also(raised)(*error.args)
            vars(both).update(vars(error))
            raise both from None


def _also(raised: type[Exception]) -> type[KernelError]:
    def as_plain(error: KernelError) -> Any:
        return KernelError, error.args, vars(error)

    return type("KernelError", (KernelError, raised), {"__reduce__": as_plain})


def _distance(given: tuple[Argument, ...], signature: Signature) -> tuple[int, int]:
    """How many numbers could lose something, and how many arguments differ at all."""
    pairs = [pair for pair in zip(given, signature.arguments, strict=False) if pair[0] != pair[1]]
    numbers = [
        (a.dtype, b.dtype)
        for a, b in pairs
        if isinstance(a, ScalarArgument) and isinstance(b, ScalarArgument)
    ]
    return len(pairs) - sum(np.can_cast(a, b) for a, b in numbers), len(pairs)


def _number_type(declared: Argument) -> np.dtype[Any] | None:
    return (
        declared.dtype
        if isinstance(declared, ScalarArgument) and not declared.dtype.names
        else None
    )


def _as_declared(given: Any, name: str, declared: Argument) -> Any:
    if isinstance(declared, TupleArgument) and isinstance(given, tuple):
        items = enumerate(zip(given, declared.items, strict=False))
        converted = tuple(_as_declared(item, f"{name}[{n}]", type) for n, (item, type) in items)
        given = converted + given[len(converted) :]
    elif isinstance(given, np.number | np.bool_):
        given = given.item()
    wanted = _number_type(declared)
    # As in Numba, the bits of an integer or an array of them may stand for those of the other sign.
    if (
        isinstance(given, int)
        and wanted is not None
        and wanted.kind == "i"
        and given >> 8 * wanted.itemsize - 1 == 1
    ):
        given -= 1 << 8 * wanted.itemsize
    argument = plain(given, name, wanted)
    if isinstance(argument, np.ndarray) and isinstance(declared, ArrayArgument):
        pair = argument.dtype, declared.dtype
        if {x.kind for x in pair} == {"i", "u"} and pair[0].itemsize == pair[1].itemsize:
            argument = argument.view(declared.dtype)
    if type_of(argument) != declared:
        raise LaunchError(
            f"argument `{name}` is {_spelled(type_of(argument))}, not {_spelled(declared)}",
            "Convert it, or change the kernel's signature.",
        )
    return argument


def _spelled(type: Argument) -> str:
    match type:
        case ScalarArgument(dtype):
            return dtype.name
        case ArrayArgument(dtype, ndim):
            return f"{dtype}[{', '.join(':' * ndim)}]"
        case TupleArgument(items):
            return f"({', '.join(map(_spelled, items))})"
    return "None"


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Makes a kernel or device function. Takes a signature, a list of them, or the function."""
    if inspect.isfunction(getattr(func_or_sig, "py_func", func_or_sig)):
        return JitFunction(func_or_sig, device=device, **options)
    signatures = func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    signatures = [signature for signature in signatures if signature is not None]
    return partial(JitFunction, signatures=signatures, device=device, **options)

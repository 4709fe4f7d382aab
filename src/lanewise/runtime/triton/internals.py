"""All that Lanewise uses of Triton beyond its public interface."""

# The version is checked before anything is imported that another may lack.
# ruff: noqa: E402

from __future__ import annotations

import copy
import hashlib
import io
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import triton

from lanewise.errors import CompileError, LaunchError, Location

OLDEST, NEWEST = (3, 6), (3, 9)

if not OLDEST <= tuple(map(int, re.findall(r"\d+", triton.__version__)[:2])) <= NEWEST:
    raise CompileError(
        f"Triton {triton.__version__} is not supported",
        "Install a version from {}.{} to {}.{}: pip install 'lanewise[triton]'".format(
            *OLDEST, *NEWEST
        ),
    )

from triton import knobs
from triton._C.libtriton import ir, passes
from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import (
    JITFunction,
    KernelInterface,
    MockTensor,
    create_function_from_signature,
)

LIBRARY = os.path.join(os.path.dirname(triton.__file__), "language", "")
CPU_TARGET = GPUTarget("cpu", 0, 32)

TensorWrapper = triton.TensorWrapper
Target = Any
Keywords = dict[str, Any]

_PASSES_FOR_CPU = (
    "common.add_inliner",
    "ttir.add_rewrite_tensor_pointer",
    "ttir.add_rewrite_tensor_descriptor_to_pointer",
    "common.add_canonicalizer",
    "ttir.add_combine",
    "common.add_cse",
    "common.add_symbol_dce",
)
# The CPU takes the language of a recent NVIDIA GPU, with the options of either vendor.
_LIKE_THE_CPU = GPUTarget("cuda", 90, 32)
_AMD = GPUTarget("hip", "gfx942", 64)


def target_named(name: str, warp_size: int) -> Target:
    if name.startswith("sm_"):
        return GPUTarget("cuda", int(name[3:]), warp_size)
    return GPUTarget("hip", name, warp_size)


def name_of(target: Target) -> str:
    return f"sm_{target.arch}" if target.backend == "cuda" else str(target.arch)


def is_debugging() -> bool:
    return bool(knobs.runtime.debug)


def current_device() -> int:
    return int(driver.active.get_current_device())


def describe(device: int) -> tuple[Target, int]:
    """The current device's target, and the most shared memory that a program can have there."""
    properties = driver.active.utils.get_device_properties(device)
    return driver.active.get_current_target(), properties["max_shared_mem"]


class _Refusal(CompileError, CompilationError):  # type: ignore[misc]
    """Unchanged programs catch this as Triton's own error."""

    def __init__(self, problem: str, remedy: str = "", location: Location | None = None) -> None:
        self.problem, self.remedy, self.location = problem, remedy, location

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.remedy, self.location)


class _StaticAssertion(_Refusal, CompileTimeAssertionFailure):  # type: ignore[misc]
    """Triton's autotuner passes over a configuration that raises this."""


class Call(NamedTuple):
    """A launch's arguments, as Triton sees them."""

    arguments: Keywords
    specialization: list[tuple[Any, Any]]
    """For each argument, its type or `constexpr`, and what is assumed of its value."""
    options: Keywords

    @property
    def key(self) -> object:
        """The text tells 1 from True and 1.0, and the values tell functions of one name apart."""
        return *self.specialization, repr(self.specialization)


class Function:
    """A `triton.jit` function, for one GPU target or, with None, for the CPU."""

    def __init__(self, jitted: Any, target: Target | None) -> None:
        self.jitted, self.for_cpu = jitted, target is None
        self.target = target or _LIKE_THE_CPU
        self.backend = make_backend(self.target)
        parameters = [*map(copy.copy, jitted.params)]
        for parameter in parameters if self.for_cpu else ():
            parameter.do_not_specialize_on_alignment = True
        self._binder = create_function_from_signature(jitted.signature, parameters, self.backend)

    @cached_property
    def location(self) -> Location:
        return _line_of(self.jitted, 1)

    def bind(self, arguments: tuple[Any, ...], keywords: Keywords) -> Call:
        try:
            call = Call(*self._binder(*arguments, **keywords))
        except (TypeError, KeyError, OverflowError) as error:
            cause = str(error).replace("dynamic_func() ", "")
            problem = f"`{self.jitted.__name__}` cannot take these arguments: {cause}"
            remedy = f"Pass ({', '.join(self.jitted.arg_names)}): tensors, arrays or numbers."
            raise LaunchError(problem, remedy, self.location) from None
        call.options["debug"] = call.options.get("debug", self.jitted.debug) or is_debugging()
        self.check_globals()
        return call

    def check_globals(self) -> None:
        for (name, _), (then, scope) in self.jitted.used_global_vals.items():
            if scope.get(name) is not then and scope.get(name) != then:
                problem = f"the global `{name}` has changed since the kernel was compiled"
                raise LaunchError(problem, "Pass it as a `constexpr` argument.", self.location)

    def source(self, call: Call) -> Source:
        given = call.options.copy()
        if self.for_cpu:
            foreign = _option_names(_AMD) - _option_names(self.target)
            given = {name: x for name, x in given.items() if name not in foreign}
            given |= {"enable_fp_fusion": False, "num_ctas": 1}
        try:
            packed = self.jitted._pack_args(self.backend, given, *call)
        except (KeyError, ValueError, AssertionError) as error:
            problem = f"`{self.jitted.__name__}` cannot take these options: {error}"
            raise LaunchError(problem, "Leave out or correct that one.", self.location) from None
        return Source(self, *packed)


def _option_names(target: Target) -> set[str]:
    return set(vars(make_backend(target).parse_options({"enable_fp_fusion": False})))


def _line_of(jitted: Any, line: int) -> Location:
    """Triton counts lines from a function's `def`."""
    skipped = next(n for n, text in enumerate(jitted.raw_src) if text.lstrip().startswith("def "))
    return Location(
        jitted.fn.__code__.co_filename, jitted.starting_line_number + skipped + line - 1
    )


class Source:
    """A function, specialized as Triton would for one call."""

    def __init__(self, function: Function, options: Any, *specialized: Any) -> None:
        self.function, self.options = function, options
        self._own = ASTSource(function.jitted, *specialized)

    def ttir(self) -> str:
        """In MLIR's generic form, after Triton's own first passes."""
        function, backend, context = self.function, self.function.backend, ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        hooks = backend.get_codegen_implementation(self.options)
        if function.for_cpu:
            hooks["min_dot_size"] = lambda *types: (1, 1, 1)
        try:
            # Hashing is what finds the globals that the function reads.
            self._own.hash()
            modules = backend.get_module_map()
            module = self._own.make_ir(function.target, self.options, hooks, modules, context)
        except (CompilationError, RuntimeError) as error:
            raise self._refusal(error) from error.__cause__
        if function.for_cpu:
            manager = ir.pass_manager(context)
            for group, _, name in (step.partition(".") for step in _PASSES_FOR_CPU):
                # Later versions have no block pointers in their IR, and no pass for them.
                if add := getattr(getattr(passes, group), name, None):
                    add(manager)
            manager.run(module, "lanewise")
        else:
            stages: Keywords = {}
            backend.add_stages(stages, self.options, self._own.language)
            module = stages["ttir"](module, {})
        return _generic(module, context)

    def _refusal(self, error: Any) -> CompileError:
        location, cause = self.function.location, error
        if isinstance(error, CompilationError) and hasattr(error.node, "lineno"):
            location = _line_of(self.function.jitted, error.node.lineno)
        while isinstance(cause.__cause__, CompilationError):
            cause = cause.__cause__
        reason = getattr(cause, "error_message", cause) or cause.__cause__ or "no reason given"
        kind = _StaticAssertion if isinstance(error, CompileTimeAssertionFailure) else _Refusal
        is_assertion = isinstance(cause, CompileTimeAssertionFailure)
        what = "a `static_assert` fails" if is_assertion else "Triton's front end refuses this"
        return kind(f"{what}: {reason}", location=location)

    def compile(self, ttir: str | None) -> Any:
        """Triton's compiled kernel, made of this text or else of the function itself."""
        source = self._own if ttir is None else _Replaced(self._own, ttir)
        return triton.compile(source, self.function.target, vars(self.options))

    def assembler_log(self, compiled: Any) -> str:
        """Triton keeps nothing of what ptxas said, so this runs it again."""
        with knobs.nvidia.scope(), redirect_stdout(io.StringIO()) as log:
            knobs.nvidia.dump_ptxas_log = True
            arch = self.function.target.arch
            self.function.backend.make_cubin(compiled.asm["ptx"], {}, self.options, arch)
        return log.getvalue()


def _generic(module: Any, context: Any) -> str:
    """Python has no switch for this form, but MLIR falls back on it for a module that is invalid.

    A module's attributes must name a dialect, and this one does not.
    """
    module.set_attr("generic", ir.builder(context).get_unit_attr())
    return re.sub(r"^(\}\) \{.*?)\bgeneric\b(?:, )?", r"\1", module.str(), flags=re.MULTILINE)


class _Replaced(ASTSource):  # type: ignore[misc]
    """Has the function's signature, which Triton's launcher reads, and another body."""

    def __init__(self, original: Any, ttir: str) -> None:
        super().__init__(original.fn, original.signature, original.constants, original.attrs)
        self.ttir = ttir

    def hash(self) -> str:
        return hashlib.sha256((super().hash() + self.ttir).encode()).hexdigest()

    def make_ir(self, target: Target, options: Any, hooks: Any, modules: Any, context: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "kernel.ttir")).write_text(self.ttir)
            module = ir.parse_mlir_module(str(path), context)
        module.context = context
        return module


def cubin_usage(cubin: bytes) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.cubin")).write_bytes(cubin)
        command = [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", str(path)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


# Triton's wrappers

Benchmarker = Callable[..., Any]


def rewrapped(kernel: Any, replace: Callable[[Any], Any], timer: Callable[..., Benchmarker]) -> Any:
    """Copies a kernel's `autotune` and `heuristics` around what `replace` makes of its function.

    `timer` takes that, and the way to the autotuner's own benchmarker.
    """
    if isinstance(kernel, JITFunction) and not kernel.is_gluon():
        return replace(kernel)
    if not isinstance(kernel, Autotuner | Heuristics):
        problem = f"cannot adopt {kernel!r}"
        raise CompileError(problem, "Pass a `triton.jit` function, with TRITON_INTERPRET unset.")
    twin = copy.copy(kernel)
    twin.fn = inner = rewrapped(kernel.fn, replace, timer)
    if isinstance(kernel, Autotuner):
        while isinstance(inner, Autotuner | Heuristics):
            inner = inner.fn
        twin.cache, twin.cache_results = {}, False
        twin.do_bench = timer(inner, lambda: kernel.do_bench)
    return twin


def settings_of(wrapper: Any, arguments: tuple[Any, ...], keywords: Keywords) -> Keywords:
    """The keywords that an autotuner or heuristics would pass on, found with nothing run."""
    named = dict(zip(wrapper.arg_names, arguments, strict=False))
    if isinstance(wrapper, Autotuner):
        wrapper.nargs = named
        config = getattr(wrapper, "best_config", None) or wrapper.prune_configs(keywords)[0]
        if config.pre_hook:
            config.pre_hook(named | keywords | config.all_kwargs())
        return dict(config.all_kwargs() | keywords)
    keywords = keywords.copy()
    for name, heuristic in wrapper.values.items():
        keywords[name] = heuristic(named | keywords)
    return keywords


def warm_up(kernel: Any, arguments: tuple[Any, ...], grid: Any, keywords: Keywords) -> Any:
    return KernelInterface.warmup(kernel, *arguments, grid=grid, **keywords)


def is_for_gpu(arguments: tuple[Any, ...]) -> bool:
    """A warm-up may be given types in place of tensors, and is then for a GPU if there is one."""
    has_types = any(isinstance(x, MockTensor) for x in arguments)
    return has_types and any(x.driver.is_active() for x in backends.values())


def redirect_launches(run: Callable[..., Any], stand_in: Any) -> None:
    """Every function's launches go to `run`. Without a GPU, `stand_in` becomes the driver."""
    knobs.runtime.interpret = False
    own_run, own_default = JITFunction.run, type(driver).default

    def redirected(jitted: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return (own_run if jitted.is_gluon() else run)(jitted, *arguments, **keywords)

    def default(config: Any) -> Any:
        try:
            return own_default.fget(config)
        except RuntimeError:
            # The autotuner's cache on disk is keyed by a GPU's back end.
            Autotuner.check_disk_cache = lambda tuner, key, configs, measure: measure()
            return stand_in

    JITFunction.run, type(driver).default = redirected, property(default)

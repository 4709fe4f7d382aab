"""A kernel of a CUDA C++, HIP or PTX module, and the compilations of it that each target needs."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.backend.gpu.code import GpuOptions
from lanewise.errors import CompileError, LaunchError
from lanewise.frontend.cxx import Flavour, Unit
from lanewise.frontend.ptx import Launch, Program, Unmodelled, names, translate
from lanewise.frontend.ptx.data import holds_addresses
from lanewise.frontend.ptx.syntax import Function, Variable
from lanewise.ir.nodes import ANY_BLOCK, Kernel
from lanewise.ir.signature import Argument
from lanewise.runtime.arguments import fleeting
from lanewise.runtime.c_arguments import c_parameters
from lanewise.runtime.dispatch import Dispatcher
from lanewise.runtime.variants import Setting


class VendorPtx(NamedTuple):
    """What nvcc makes of a kernel when it is left to itself."""

    text: str
    program: Program
    function: Function


class ModuleKernel(Dispatcher):
    def __init__(
        self,
        module: object,
        program: Program,
        function: Function,
        origin: Unit | str | None,
        instance: str | None,
    ) -> None:
        super().__init__()
        self._module, self.program, self.function = module, program, function
        self._unit = origin if isinstance(origin, Unit) else None
        self._ptx, self._instance = origin if isinstance(origin, str) else None, instance
        self.name, self.location = names.qualified(function.name), function.location
        self.parameters = c_parameters(function)
        self.number_types = [parameter.number_type for parameter in self.parameters]

    def __repr__(self) -> str:
        return f"<kernel {names.demangled(self.function.name)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (
            self._module,
            self._instance or names.demangled(self.function.name),
        )

    def accept(self, arguments: tuple[Any, ...]) -> dict[str, Any]:
        if len(arguments) != len(self.parameters):
            problem = f"`{self.name}` takes {len(self.parameters)} arguments, not {len(arguments)}"
            remedy = f"Pass one for each parameter of `{names.demangled(self.function.name)}`."
            raise LaunchError(problem, remedy, self.location)
        pairs = zip(self.parameters, arguments, strict=True)
        accepted = {parameter.label: parameter.convert(given) for parameter, given in pairs}
        return accepted | {f"variable {n}": array for n, array in enumerate(self.implicit)}

    def hastily_accepted(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        pairs = zip(self.parameters, arguments, strict=True)
        return tuple(x.convert(given) if x.kind == "V" else fleeting(given) for x, given in pairs)

    def program_for(self, target: str) -> tuple[Program, Function]:
        """The PTX to import: compiled with the target's own `__CUDA_ARCH__`."""
        if self._unit is None:
            return self.program, self.function
        _, program, function = self._compiled(self._unit, Flavour.LIGHT, target)
        if program.has_mask_free(function):
            _, program, function = self._compiled(self._unit, Flavour.FAITHFUL, target)
        return program, function

    def vendor_ptx(self, target: str, faithful: bool = False) -> VendorPtx | None:
        """None where optimizing might change which lanes take part in an operation.

        With `faithful`, such a kernel is given unoptimized. HIP has no such form.
        """
        if self.program.module.is_hip:
            return None
        if self._unit is None:
            is_safe = faithful or not self.program.has_mask_free(self.function)
            return (
                VendorPtx(self._ptx, self.program, self.function) if self._ptx and is_safe else None
            )
        made = self._compiled(self._unit, Flavour.VENDOR, target)
        if not made.program.has_mask_free(made.function):
            return made
        return self._compiled(self._unit, Flavour.FAITHFUL, target) if faithful else None

    def as_nvcc_has_it(self, target: str) -> VendorPtx | None:
        """With the source's lines, to compare with. None for PTX and HIP."""
        if self._unit is None or self.program.module.is_hip:
            return None
        return self._compiled(self._unit, Flavour.VENDOR_WITH_LINES, target)

    def _compiled(self, unit: Unit, flavour: Flavour, target: str) -> VendorPtx:
        text, program = unit.compile(flavour, target, self._instance)
        kernels = {names.demangled(name): f for name, f in program.module.kernels.items()}
        function = kernels.get(names.demangled(self.function.name))
        if function is None:
            problem = f"`{self.name}` does not exist when {unit.name} is compiled for {target}"
            raise CompileError(problem, "Define it for every `__CUDA_ARCH__`.", self.location)
        return VendorPtx(text, program, function)

    def gpu_options(self) -> GpuOptions:
        directives = self.function.directives
        limits = {name: math.prod(numbers) for name, numbers in directives.items() if numbers}
        return GpuOptions(
            max_registers=limits.get(
                "maxnreg", self._unit.options.max_registers if self._unit else None
            ),
            min_blocks=limits.get("minnctapersm"),
            max_threads=limits.get("maxntid", limits.get("reqntid")),
            loose_shuffles=not self.program.module.is_hip,
        )

    def _passed(self, program: Program, function: Function, target: str) -> list[Variable]:
        """Another compilation's own objects for the variables that a launch passes."""
        passed = {names.demangled(x.name): x for x in self.program.variables(self.function)}
        if self._unit:
            # What only unoptimized code names is constant or unused, but this may not be.
            _, light, twin = self._compiled(self._unit, Flavour.LIGHT, target)
            unpassed = {names.demangled(x.name) for x in self.program.module.variables} - {*passed}
            for name in unpassed.intersection(
                names.demangled(x.name) for x in light.variables(twin)
            ):
                problem = f"`{self.name}` uses `{name}` only when it is compiled for {target}"
                raise Unmodelled(problem, "Pass it as an argument.", self.location)
        twins = {names.demangled(x.name): x for x in program.variables(function)}
        return [twins.get(name, x) for name, x in passed.items()]

    def translate(self, types: Sequence[Argument], setting: Setting) -> Kernel:
        if setting.block != ANY_BLOCK:
            self._check_block(setting)
        program, function = self.program_for(setting.target)
        passed = self._passed(program, function, setting.target)
        if setting.target != "cpu" and (linked := next(filter(holds_addresses, passed), None)):
            problem = f"`{names.plain(linked.name)}` starts with the address of another variable"
            raise Unmodelled(problem, "Run this kernel on the CPU.", self.location)
        launch = Launch(setting.block, setting.warp_size, setting.target, setting.check)
        return translate(program, function, types, passed, launch)

    def _check_block(self, setting: Setting) -> None:
        directives, threads = self.function.directives, math.prod(setting.block)
        most, exact = directives.get("maxntid"), directives.get("reqntid")
        if most and threads > math.prod(most):
            problem = f"`{self.name}` has launch bounds of {math.prod(most)} threads, not {threads}"
            raise LaunchError(problem, "Use a smaller block.", self.location)
        if exact and (*exact, 1, 1)[:3] != setting.block:
            problem = f"`{self.name}` cannot run with the block {setting.block}"
            raise LaunchError(problem, f"Use the block {tuple(exact)}.", self.location)

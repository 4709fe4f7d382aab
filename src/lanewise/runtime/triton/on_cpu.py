"""One specialization of a Triton function, as an ordinary kernel for the CPU."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from lanewise.backend.llvm import host
from lanewise.errors import Dim3, KernelError
from lanewise.frontend.triton import parameter_types, translate
from lanewise.ir.nodes import Kernel
from lanewise.ir.signature import Argument
from lanewise.ir.types import F32, F64, I32, I64, Type
from lanewise.passes.launch_facts import Fact
from lanewise.passes.tiles import optimize_for_cpu
from lanewise.passes.tiles.facts import assume
from lanewise.passes.tiles.lowering import LANES, lower
from lanewise.runtime.dispatch import Dispatcher
from lanewise.runtime.nvidia.driver import prefers_gpu
from lanewise.runtime.options import current_options, options
from lanewise.runtime.triton.internals import LIBRARY, Function
from lanewise.runtime.triton.tensors import Leaf
from lanewise.runtime.variants import Setting, Specialization


class OnCpu(Dispatcher):
    def __init__(self, function: Function, ttir: str, names: Sequence[str]) -> None:
        super().__init__()
        self.name, self.location = function.jitted.__name__, function.location
        self.names, self.types = names, parameter_types(ttir)
        self._import = partial(translate, ttir, LIBRARY, names=names)
        self.number_types = [x.dtype if x in (I32, I64, F32, F64) else None for x in self.types]

    def passed(self, leaves: Sequence[Leaf]) -> list[Any]:
        return [leaf.on_host() if leaf.is_pointer else leaf.value for leaf in leaves]

    def run(self, grid: Dim3, passed: Sequence[Any]) -> None:
        if prefers_gpu(current_options()):
            with options(device="cpu"):
                self.run(grid, passed)
        elif 0 not in grid:
            try:
                self[grid, LANES](*passed)
            except KernelError as error:
                raise _in_tritons_words(error) from None

    def accept(self, arguments: tuple[Any, ...]) -> dict[str, Any]:
        described = zip(self.names, arguments, self.types, strict=True)
        return {name: _as_held(name, given, type) for name, given, type in described}

    def translate(self, types: Sequence[Argument], setting: Setting) -> Kernel:
        return self.translate_for(Specialization(setting, tuple(types), ()))

    def translate_for(self, specialization: Specialization) -> Kernel:
        setting, types, facts = specialization
        wanted = (Fact.EXCLUSIVE if x.kind == "pointer" else Fact.SMALL for x in self.types)
        pairs = enumerate(zip(wanted, facts, strict=False))
        tiled = self._import().kernel
        assume(tiled, [position for position, (fact, held) in pairs if fact in held])
        tiled.max_grid = setting.max_grid
        optimize_for_cpu(tiled)
        processor = host.this_processor()
        return lower(tiled, types, processor.vector_registers * processor.vector_bytes)


def _as_held(name: str, given: Any, type: Type) -> Any:
    if type.kind == "pointer":
        return given
    number = Leaf(name, given, False).as_scalar(type)
    return number.view(f"i{type.bits // 8}") if type.kind == "float" and type.bits < 32 else number


def _in_tritons_words(error: KernelError) -> KernelError:
    error.problem = re.sub(r"in block (\(.*?\)), thread \(.*?\)", r"in program \1", error.problem)
    if error.index is not None:
        error.remedy = "Give the access a `mask`, or launch fewer programs."
    error.args = error.problem, error.remedy, error.location
    return error

"""A kernel that is to be explained: its code from each compiler, and its IR after each pass."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from lanewise.backend.nvidia import toolkit
from lanewise.backend.resources import Resources
from lanewise.errors import Error, Location, Remark
from lanewise.explain import numba_peer
from lanewise.explain.copies import copied, is_on_host
from lanewise.explain.reports import Stage
from lanewise.ir.arithmetic import Array
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Value
from lanewise.ir.signature import parameters_of
from lanewise.passes import OBSERVER
from lanewise.runtime.arguments import plain, type_of
from lanewise.runtime.dispatch import Launch
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.gpu_entries import vendor_interface
from lanewise.runtime.module_kernels import ModuleKernel
from lanewise.runtime.options import options
from lanewise.runtime.python_kernels import JitFunction

OURS = "Lanewise"


@dataclass(frozen=True)
class Code:
    """With the source's lines in it."""

    compiler: str
    resources: Resources
    asm: str
    entry: str
    parameters: Sequence[Any]
    variables: Sequence[tuple[str, Array]] = ()
    requested_shared_bytes: int = 0
    """Those of its resources that a launch must ask for."""


@dataclass
class Subject:
    name: str
    location: Location
    target: str
    geometry: Geometry
    ours: Code
    vendor: Callable[[], Code | None]
    """Called once the user's program is over, since that may have had Numba replaced."""
    origin: str
    ir: str
    remarks: set[Remark]
    stages: list[Stage]
    parameters: Sequence[Any]
    """Those of the IR."""
    is_c: bool = False
    is_launch: bool = True
    is_countable: bool = True
    caveats: list[str] = field(default_factory=list)

    def source_name(self, file: str) -> str | None:
        """What to call a file that the PTX names, or None if it is a library's."""
        own = {op.location.file for stage in self.stages[:1] for op in stage.kernel.body.walk()}
        by_base = {os.path.basename(name): name for name in (*own, self.location.file)}
        # nvcc reads a string from a temporary file.
        by_base.setdefault("source.cu", self.location.file)
        return file if file in own else by_base.get(os.path.basename(file))


@contextmanager
def watching_passes() -> Iterator[tuple[list[Stage], set[Remark]]]:
    """Gives a copy of the kernel after each pass, and what the passes remarked."""
    stages: list[Stage] = []
    remarks: set[Remark] = set()

    def observe(name: str, kernel: Kernel) -> None:
        if name == "tidy" and len(stages) > 1:
            name = stages.pop().name
        builder, renamed = Builder(), dict[Value, Value]()
        for op in kernel.body.ops:
            builder.copy(op, renamed)
        stages.append(Stage(name, replace(kernel, body=builder.region)))
        remarks.update(kernel.remarks)

    token = OBSERVER.set(observe)
    try:
        yield stages, remarks
    finally:
        OBSERVER.reset(token)


def subject_of(launch: Launch, arguments: Sequence[Any], target: str) -> Subject:
    """Holds copies of the arrays, so the launch itself may go ahead."""
    kernel, geometry = launch.kernel, launch.geometry
    accepted = [*kernel.accept(tuple(arguments)).values()]
    with options(check=False), watching_passes() as (stages, remarks):
        compiled = launch.compile(*arguments, target=target, lineinfo=True)
    passed = [plain(x, "of the entry") for x in compiled.parameters]
    if on_host := is_on_host(accepted):
        accepted, passed = map(list, copied([tuple(accepted), tuple(passed)]))
    parameters = parameters_of(tuple(accepted))
    variables = [(x.name, parameters[x.position]) for x in compiled.variables]
    ours = Code(OURS, compiled.resources, compiled.asm, compiled.entry, passed, variables)
    vendor: Callable[[], Code | None] = _nothing
    if target.startswith("sm_") and isinstance(kernel, ModuleKernel):
        vendor = partial(_by_nvcc, kernel, accepted, geometry, target)
    elif target.startswith("sm_") and isinstance(kernel, JitFunction):
        function = numba_peer.frozen(kernel)
        vendor = partial(_by_numba, function, kernel.fastmath, accepted, geometry, target)
    remarks.update(compiled.remarks)
    subject = Subject(
        kernel.name,
        kernel.location,
        target,
        geometry,
        ours,
        vendor,
        compiled.origin,
        compiled.ir,
        remarks,
        stages,
        parameters,
        is_c=isinstance(kernel, ModuleKernel),
    )
    if not on_host:
        subject.is_countable = False
        subject.caveats.append("Nothing was counted, since the arrays are on a GPU.")
    return subject


def _nothing() -> None:
    return None


def _assembled(ptx: str, entry: str, geometry: Geometry, target: str) -> Resources:
    return toolkit.assemble(ptx, target, entry, -(-math.prod(geometry.block) // 32)).resources


def _by_nvcc(
    kernel: ModuleKernel, accepted: Sequence[Any], geometry: Geometry, target: str
) -> Code | None:
    theirs = kernel.as_nvcc_has_it(target)
    if theirs is None:
        return None
    interface = vendor_interface(kernel, theirs, [*map(type_of, accepted)])
    parameters = parameters_of(tuple(accepted))
    return Code(
        "nvcc",
        _assembled(theirs.text, interface.entry, geometry, target),
        theirs.text,
        interface.entry,
        interface.passed(parameters, geometry.grid),
        [(x.name, parameters[x.position]) for x in interface.variables],
    )


def _by_numba(
    function: Any, fastmath: bool, accepted: Sequence[Any], geometry: Geometry, target: str
) -> Code:
    if not numba_peer.is_installed():
        raise Error("numba-cuda is not installed")
    try:
        ptx, entry, parameters = numba_peer.compile_with_numba(
            function, accepted, target, fastmath=fastmath, lineinfo=True
        )
    except Exception as error:
        raise Error(f"numba-cuda cannot compile this kernel ({type(error).__name__})") from error
    resources = _assembled(ptx, entry, geometry, target)
    return Code("numba-cuda", resources, ptx, entry, parameters)

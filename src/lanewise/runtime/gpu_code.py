"""A kernel's code for a GPU: ours, or the vendor's where that is better."""

from __future__ import annotations

from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from lanewise.backend.gpu.code import GpuCode, GpuOptions, Signature
from lanewise.errors import CompileError, Location, Remark
from lanewise.ir.nodes import Kernel
from lanewise.ir.signature import ArrayArgument
from lanewise.ir.text import to_text
from lanewise.passes.launch_facts import Fact, leaves
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.gpu_entries import CKernel, embedded_in
from lanewise.runtime.gpu_targets import Alignments, gpu_target
from lanewise.runtime.variants import Specialization, compiling


class Source(Protocol):
    """What a GPU needs of a `Dispatcher`."""

    location: Location

    def gpu_options(self) -> GpuOptions: ...
    def optimized(self, specialization: Specialization, accepted: dict[str, Any]) -> Kernel: ...


class Request(NamedTuple):
    specialization: Specialization
    alignments: Alignments
    accepted: dict[str, Any]
    geometry: Geometry
    """With the arguments, the launch for which the vendor's code and ours are compared."""
    lineinfo: bool = False
    signature: Signature | None = None


class Outcome(NamedTuple):
    code: GpuCode
    ir: str
    remarks: set[Remark]


def compile_for_gpu(source: Source, request: Request) -> Outcome:
    # Start-up on the CPU is spared these.
    from concurrent.futures import ThreadPoolExecutor

    from lanewise.runtime import vendor

    (setting, types, _), options = request.specialization, _options(source, request)
    with compiling(source.location):
        if not isinstance(source, CKernel) or not setting.target.startswith("sm_"):
            return _ours(source, request, options)
        build = partial(vendor.compile_by_vendor, source, types, setting, options)
        with ThreadPoolExecutor(1) as pool:
            theirs = pool.submit(copy_context().run, build)
            try:
                ours = _ours(source, request, options)
            except CompileError as error:
                if theirs.exception() or not (code := theirs.result() or build(at_any_cost=True)):
                    raise
                return Outcome(
                    code, "", {_remark(error.location or source.location, error.problem)}
                )
    # The vendor's code checks nothing, faults on a misaligned element, and keeps a warp's barriers
    # only while its lanes stay together.
    needs_ours = options.checks or options.misaligned or ours.code.interface.splits_barriers
    if needs_ours or theirs.exception() or not (code := theirs.result()):
        return ours
    reason = vendor.reason_to_prefer(code, ours.code, request.geometry, request.accepted)
    if reason is None:
        return ours
    interface = code.interface._replace(written=ours.code.interface.written)
    costs = {remark for remark in ours.remarks if not remark.fixed}
    return Outcome(
        replace(code, interface=interface), ours.ir, costs | {_remark(source.location, reason)}
    )


def _options(source: Source, request: Request) -> GpuOptions:
    asked, (setting, types, facts) = source.gpu_options(), request.specialization
    pairs = zip(leaves(types), facts, strict=True)
    return replace(
        asked,
        checks=asked.checks or setting.check,
        alignments=request.alignments,
        misaligned=any(
            isinstance(x, ArrayArgument) and Fact.ALIGNED not in f for (_, x), f in pairs
        ),
        lineinfo=request.lineinfo,
        embedded=embedded_in(source, types) if isinstance(source, CKernel) else (),
        signature=request.signature,
    )


def _ours(source: Source, request: Request, options: GpuOptions) -> Outcome:
    target = request.specialization.setting.target
    kernel = source.optimized(request.specialization, request.accepted)
    ir = to_text(kernel)
    return Outcome(gpu_target(target).compile(kernel, target, options), ir, kernel.remarks)


def _remark(location: Location, reason: str) -> Remark:
    return Remark(*location, "vendor", f"this kernel takes nvcc's code, since {reason}", True)

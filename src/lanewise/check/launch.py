"""Compiles and runs a checked launch."""

from __future__ import annotations

import struct
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lanewise.backend.cpu import compile_for_cpu
from lanewise.backend.cpu.trace import ROWS, Log
from lanewise.check.findings import Findings, error_of
from lanewise.check.passes import Plan, instrument
from lanewise.check.replay import replay
from lanewise.check.shadow import Shadow
from lanewise.errors import KernelError
from lanewise.ir import ops
from lanewise.ir.signature import parameters_of
from lanewise.runtime.arguments import plain
from lanewise.runtime.cpu.launcher import configuration, key_of, launcher
from lanewise.runtime.cpu.loaded import Loaded
from lanewise.runtime.dispatch import Dispatcher
from lanewise.runtime.geometry import Geometry, check_shared_memory
from lanewise.runtime.options import options
from lanewise.runtime.variants import Specialization, compiling


class _Variant(NamedTuple):
    loaded: Loaded
    plan: Plan


_variants: WeakKeyDictionary[Dispatcher, dict[Specialization, _Variant]] = WeakKeyDictionary()


def _compile(dispatcher: Dispatcher, wanted: Specialization, accepted: dict[str, Any]) -> _Variant:
    with compiling(dispatcher.location):
        variants, plans = _variants.setdefault(dispatcher, {}), []
        if wanted not in variants:
            kernel = dispatcher.optimized(
                wanted,
                accepted,
                lambda ir: plans.append(instrument(ir, wanted.types, wanted.facts)),
            )
            variants[wanted] = _Variant(
                Loaded(compile_for_cpu(kernel), wanted.setting.block), *plans
            )
        return variants[wanted]


def launch_checked(
    dispatcher: Dispatcher, geometry: Geometry, wanted: Specialization, accepted: dict[str, Any]
) -> None:
    """Raises a `KernelError` with all that it found."""
    loaded, plan = _compile(dispatcher, wanted, accepted)
    check_shared_memory(loaded.code.resources.shared_bytes, geometry.shared_bytes)
    arguments, warp_size = tuple(accepted.values()), wanted.setting.warp_size
    arrays = [x for x in parameters_of(arguments) if isinstance(x, np.ndarray)]
    shadow = Shadow(plan, geometry, warp_size, [*arrays, *dispatcher.exposed])
    records, state = shadow.log[1:], plain(shadow.state, "the checker's state")
    rows = records.view(np.int32).reshape(-1, ROWS, warp_size)
    judge = partial(replay[1, warp_size], state, records, rows)

    def empty_log(is_last: bool) -> None:
        judge(shadow.log[0, Log.NEXT] - 1, is_last)
        shadow.log[0, Log.NEXT] = 1

    def report(words: bytes) -> None:
        if loaded.code.sites[struct.unpack_from("q", words)[0]].opcode is ops.TRACE:
            empty_log(is_last=False)
        else:
            loaded.report(words)

    arguments, fault = arguments + shadow.extras, None
    with options(check=False, device="cpu"):
        try:
            variants = {key_of(arguments): (loaded.record, report)}
            launcher()(arguments, variants, configuration(geometry, 1, ()))
        except KernelError as error:
            fault = error
        empty_log(is_last=True)
    found = Findings(shadow.state, plan.sites, geometry, warp_size).all()
    if found or fault:
        raise error_of(found, fault)

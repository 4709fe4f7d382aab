"""Compiles and runs a checked launch."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lanewise.backend.cpu import compile_for_cpu
from lanewise.backend.cpu.trace import ROWS, Log
from lanewise.check.findings import Findings, error_of
from lanewise.check.passes import instrument
from lanewise.check.replay import replay
from lanewise.check.shadow import Shadow
from lanewise.errors import KernelError
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel
from lanewise.ir.signature import parameters_of
from lanewise.runtime.cpu.launcher import Variants, configuration, key_of, launcher
from lanewise.runtime.cpu.loaded import Loaded
from lanewise.runtime.cpu.records import Code
from lanewise.runtime.dispatch import Dispatcher
from lanewise.runtime.geometry import Geometry, check_shared_memory
from lanewise.runtime.variants import Setting, Specialization, compiling, specialize

# Hot code for the replay takes about as long to compile as it takes to come to this many polls.
_REPLAY_POLLS_UNTIL_HOT = 4096

_variants: WeakKeyDictionary[Dispatcher, dict[Specialization, tuple[Loaded, Any]]]
_variants = WeakKeyDictionary()


def launch_checked(
    dispatcher: Dispatcher, geometry: Geometry, wanted: Specialization, accepted: dict[str, Any]
) -> None:
    """Raises a `KernelError` with all that it found."""
    # Hot code may regroup the lanes, and the log is in warps.
    edit = partial(instrument, types=wanted.types, facts=wanted.facts)
    loaded, plan = _variant(dispatcher, wanted, accepted, edit, polls_until_hot=ops.FOREVER)
    check_shared_memory(loaded.code.resources.shared_bytes, geometry.shared_bytes)
    arguments, warp_size = tuple(accepted.values()), wanted.setting.warp_size
    arrays = [x for x in parameters_of(arguments) if isinstance(x, np.ndarray)]
    shadow = Shadow(plan, geometry, warp_size, [*arrays, *dispatcher.exposed])
    empty_log = _replayer(shadow, warp_size)

    def report(words: bytes) -> None:
        if loaded.code.sites[struct.unpack_from("q", words)[0]].opcode is ops.TRACE:
            empty_log(False)
        else:
            loaded.report(words)

    arguments, fault = arguments + shadow.extras, None
    try:
        _run(
            arguments, {key_of(arguments): (loaded.record, report)}, configuration(geometry, 1, ())
        )
    except KernelError as error:
        fault = error
    empty_log(True)
    found = Findings(shadow.state, plan.sites, geometry, warp_size).all()
    if found or fault:
        raise error_of(found, fault)


def _run(arguments: tuple[Any, ...], variants: Variants, config: bytes) -> None:
    has_run = launcher()(arguments, variants, config)
    assert has_run is True


def _variant(
    dispatcher: Dispatcher,
    wanted: Specialization,
    accepted: dict[str, Any],
    edit: Callable[[Kernel], Any],
    polls_until_hot: int,
) -> tuple[Loaded, Any]:
    """With what `edit` gave, as it changed the unoptimized kernel."""
    with compiling(dispatcher.location):
        variants, given = _variants.setdefault(dispatcher, {}), []
        if wanted not in variants:
            kernel = dispatcher.optimized(wanted, accepted, lambda ir: given.append(edit(ir)))
            loaded = Loaded(compile_for_cpu(kernel), wanted.setting.block)
            struct.pack_into("q", loaded.record, 8 * Code.POLLS_LEFT, polls_until_hot)
            variants[wanted] = loaded, given[0]
        return variants[wanted]


def _without_bounds_checks(kernel: Kernel) -> None:
    """Every cell in the log is that of an access which has passed its own check."""
    kernel.checked = False


def _replayer(shadow: Shadow, warp_size: int) -> Callable[[bool], None]:
    """A function that empties the log, and is told whether the launch has ended."""
    geometry, records = Geometry((1, 1, 1), (warp_size, 1, 1)), shadow.log[1:]
    rows = records.view(np.int32).reshape(-1, ROWS, warp_size)
    accepted = replay.accept((shadow.state, records, rows, 0, False))
    arguments = tuple(accepted.values())
    setting = Setting(geometry.block, geometry.max_grid, warp_size, False, "cpu")
    wanted = specialize(setting, arguments, key := key_of(arguments))
    loaded, _ = _variant(replay, wanted, accepted, _without_bounds_checks, _REPLAY_POLLS_UNTIL_HOT)
    variants: Variants = {key: (loaded.record, loaded.report)}
    config = configuration(geometry, 1, ())

    def empty_log(is_last: bool) -> None:
        _run((*arguments[:-2], shadow.log[0, Log.NEXT] - 1, is_last), variants, config)
        shadow.log[0, Log.NEXT] = 1

    return empty_log

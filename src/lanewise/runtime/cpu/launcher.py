"""The native launcher: surveys the arguments, looks up the variant and runs it."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from lanewise.backend.cpu.abi import Worker
from lanewise.backend.llvm import host
from lanewise.backend.llvm.writer import Function, Module, Operand, i64
from lanewise.errors import LaunchError
from lanewise.runtime.cpu.jobs import is_null
from lanewise.runtime.cpu.records import SHARE_WORDS, Code, Config, Job, Pool, Share
from lanewise.runtime.cpu.survey import MAX_WORDS, Surveyor, type_word
from lanewise.runtime.cpu.threads import Threads
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.options import MAX_THREADS

Variants = dict[bytes, tuple[bytearray, Callable[[bytes], None]]]
"""By the key of the arguments: a `Code` record, and the function that takes its reports."""
Launcher = Callable[[tuple[Any, ...], Variants, bytes], bytes | bool]
"""Gives True if it ran, False for arguments that are not plain, and else their key."""

_CHUNKS_PER_THREAD = 32

_pool = (ctypes.c_int64 * (Pool.HELPERS + MAX_THREADS * SHARE_WORDS))()
# The pool's threads do not exist in a forked child.
os.register_at_fork(after_in_child=lambda: ctypes.memset(_pool, 0, 8 * Pool.HELPERS))


def configuration(
    geometry: Geometry, threads: int | None, number_types: Sequence[np.dtype[Any] | None]
) -> bytes:
    """A `Config` record."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    types = [0 if dtype is None else type_word(dtype) for dtype in number_types]
    threads = min(threads or cores or 1, MAX_THREADS)
    words = *geometry.grid, geometry.shared_bytes, threads, len(types), *types
    return struct.pack(f"{len(words)}q", *words)


def key_of(arguments: tuple[Any, ...]) -> bytes:
    """The types and launch facts of plain arguments."""
    key = launcher()(arguments, {}, bytes(8 * len(Config)))
    if not isinstance(key, bytes):
        raise LaunchError(
            f"the arguments take more than {MAX_WORDS} words, or hold an unsupported scalar",
            "Pass long tuples as arrays, and scalars as integers or floats.",
        )
    return key


@cache
def launcher() -> Launcher:
    module = Module()
    f = Function(module, "lanewise.launch", "ptr", ["ptr"] * 3)
    _define_launch(f, Surveyor(module), Threads(module, ctypes.addressof(_pool)))
    binary = host.object_code(str(module), host.this_processor(), host.Effort.NONE, keep=False)
    library = host.load(binary, ["lanewise.launch"])
    function: Any = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 4)(library["lanewise.launch"])
    function.library = library
    return function  # type: ignore[no-any-return]


def _define_launch(f: Function, surveyor: Surveyor, threads: Threads) -> None:
    arguments, variants = f.parameters[:2]
    config, refuse = f.call("ptr", "PyBytes_AsString", f.parameters[2]), f.label()
    parameters, key = surveyor.survey(f, arguments, Config.NUMBER_TYPES.address(f, config), refuse)
    with f.block() as missing:
        f.jump_if(is_null(f, key), missing)
        variant = f.call("ptr", "PyDict_GetItem", variants, key)
        f.jump_if(is_null(f, variant), missing)
        record, report = (f.call("ptr", "PyTuple_GetItem", variant, i64(n)) for n in (0, 1))
        code = f.call("ptr", "PyByteArray_AsString", record)
        shared_bytes = Config.SHARED_BYTES.get(f, config)
        f.jump_if(f.compare("sgt", shared_bytes, Code.MAX_SHARED_BYTES.get(f, code)), missing)
        f.call("void", "Py_DecRef", key)
        # Another thread may replace the variant while this one runs without the GIL.
        f.call("void", "Py_IncRef", variant)
        threads.run(f, _first_worker(f, config, code, report, parameters))
        f.call("void", "Py_DecRef", variant)
        f.return_early(f.call("ptr", "PyBool_FromLong", i64(1)))
    f.return_early(key)
    f.begin(refuse)
    f.finish(f.call("ptr", "PyBool_FromLong", i64(0)))


def _first_worker(
    f: Function, config: Operand, code: Operand, report: Operand, parameters: Operand
) -> Operand:
    job, worker = f.stack("i64", len(Job)), f.stack("i64", SHARE_WORDS)
    blocks, shared_bytes = i64(1), Config.SHARED_BYTES.get(f, config)
    for axis in range(3):
        extent = Config(Config.GRID_X + axis).get(f, config)
        Worker(Worker.GRID_X + axis).set(f, worker, extent)
        blocks = f.binary("mul", blocks, extent)
    threads = f.intrinsic("smin", Config.THREADS.get(f, config), Code.MAX_THREADS.get(f, code))
    chunk = f.binary("udiv", blocks, f.binary("mul", threads, _CHUNKS_PER_THREAD))
    repeats = f.compare("eq", blocks, Code.BRIEF_BLOCKS.get(f, code))
    settings = {
        Job.CALLER: worker,
        Job.RANGES: i64(1),
        Job.REPEATS: f.resize(repeats, "i64"),
        Job.ENTRY: Code.ENTRY.get(f, code),
        Job.SCRATCH_BYTES: Code.SCRATCH_BYTES.get(f, code),
        Job.CODE: code,
        Job.THREADS: threads,
        Job.BLOCKS: blocks,
        Job.LIMIT: blocks,
        Job.CHUNK: f.binary("add", chunk, 1),
        Job.REPORT: report,
    }
    for field in Job:
        field.set(f, job, settings.get(field, i64(0)))
    Worker.PARAMETERS.set(f, worker, parameters)
    Worker.SHARED_BYTES.set(f, worker, shared_bytes)
    Worker.FUEL.set(f, worker, f.select(repeats, i64(0), Code.FIRST_FUEL.get(f, code)))
    for part, value in (Share.NUMBER, i64(0)), (Share.NEXT, i64(0)), (Share.END, blocks):
        part.set(f, worker, value)
    Worker.JOB.set(f, worker, job)
    Worker.GENERAL.set(f, worker, Code.GENERAL.get(f, code))
    Worker.SUITED.set(f, worker, i64(0))
    return worker

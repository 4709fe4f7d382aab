"""Remarks on what was fixed: those of the passes, and causes that no single pass sees."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from lanewise.analysis.intervals import Interval
from lanewise.backend.gpu.code import WIDEST_ACCESS
from lanewise.errors import Location
from lanewise.explain import source
from lanewise.explain.costs import seed_clause, wraparounds
from lanewise.explain.counters import width_of
from lanewise.explain.evidence import Evidence, fix
from lanewise.explain.memory_costs import array_name, moving_accesses
from lanewise.explain.reports import Note
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.types import GLOBAL
from lanewise.runtime.gpu_weights import is_access, space_of

_MERGED_ARRAYS = re.compile(r"`__local_depot\d*`")
_HEAVY = (ops.LOAD, ops.PTX, ops.RINT, ops.FTOSI)
_POSITIONS = {ops.BLOCK_DIM, ops.BLOCK_IDX, ops.GRID_DIM}
_MANY = 3
_UNSIGNED_32 = Interval(0, 2**32 - 1)


def by_passes(e: Evidence) -> Iterator[Note]:
    for x in e.subject.remarks:
        location, kind, message = Location(x.file, x.line), x.kind, x.message
        name = source.local_array_at(location)
        message = _MERGED_ARRAYS.sub(f"`{name}`" if name else "a local array", message)
        if e.has_lanes and _is_incidental(e, kind, location):
            kind = "normalize"
        elif kind == "narrow" and "float64" in message:
            message += seed_clause(location)
        elif kind == "table" and "copy of an argument" in message:
            kind, location, message = _changed_copy(e, location, message)
        yield Note(*location, kind, message, x.fixed, e.share_before(location))


def _is_incidental(e: Evidence, kind: str, location: Location) -> bool:
    """Whether a pass has fixed something that the author did not write, or that was cheap."""
    code = source.code_at(location)
    if kind in ("narrow", "array-bound") and e.subject.is_c and source.TRIGONOMETRY.search(code):
        return True
    match kind:
        case "narrow":
            # A carried value is narrowed along with the ops on it, whose line says more.
            loops = {loop.location for loop in e.before.having(ops.LOOP)}
            narrowed = {Location(x.file, x.line) for x in e.subject.remarks if x.kind == kind}
            return location in loops and not narrowed <= loops
        case "invariant":
            return not _is_worth_hoisting(e, location)
        case "twins":
            return bool(re.match(r"\s*(for|while)\b(?!.*\bif\b)", code))
    return False


def _is_worth_hoisting(e: Evidence, location: Location) -> bool:
    """The line had a load or a costly op in a loop, and now has one outside any."""
    outside = (op for op in e.after.kernel.body.walk() if op not in e.after.looped)
    return all(
        any(op.opcode.costly or op.opcode in _HEAVY for op in some if op.location == location)
        for some in (e.before.looped, outside)
    )


def _changed_copy(e: Evidence, read: Location, message: str) -> tuple[str, Location, str]:
    """C copies a struct that is passed by value because of the line that writes to it."""
    written = source.field_write_before(read, e.subject.location) if e.subject.is_c else None
    if written is None:
        return "table", read, message
    message = (
        "writing a field here copies the whole by-value struct to each thread's stack. The other"
        " fields are now read in place"
    )
    return "struct", written, message


def arrays_off_the_stack(e: Evidence) -> Iterator[Note]:
    kinds = {x.kind for x in e.subject.remarks}
    if e.vendor_code:
        was_on_stack = any("local" in x.modifiers for x in e.instructions(e.vendor_code))
    else:
        was_on_stack = "period" in kinds or any(
            "index chooses" in x.message for x in e.subject.remarks
        )
    if not was_on_stack or kinds & {"table", "array-bound"}:
        return
    found = moving_accesses(e.before)
    shares = {x: e.before.estimate.share(found[x]) for x in found.keys() - moving_accesses(e.after)}
    for location, share in shares.items():
        if share >= max(shares.values()) / 8:
            name = array_name(e.before, found[location][0])
            message = (
                f"an index that is known only at run time kept {name} in local memory, on the"
                " stack. It is now in registers"
            )
            yield fix(location, "stack", message, e.share_before(location))


def _unrolled(e: Evidence, bounded: bool = False) -> list[Op]:
    """The source's loops whose number of passes turned out to be constant, or else `bounded`."""
    remarks = (x for x in e.subject.remarks if x.kind == "unroll" and "is unrolled" in x.message)
    places = {Location(x.file, x.line) for x in remarks if bounded or "at most" not in x.message}
    # A loop that is unrolled in part leaves a short one, for the passes that are left over.
    places -= {Location(x.file, x.line) for x in e.subject.remarks if "at a time" in x.message}
    return [loop for loop in e.before.having(ops.LOOP) if loop.location in places]


def constant_bounds(e: Evidence) -> Iterator[Note]:
    # Where nvcc has unrolled a loop without knowing its length, each pass is under a branch.
    left = {op.location for op in e.after.having(ops.IF, ops.LOOP)}
    gone = {op.location: op for op in e.before.having(ops.IF) if op.location not in left}
    guards = [
        op for x, op in gone.items() if re.match(r"\s*for ?\((?!.*\bif\b)", source.code_at(x))
    ]
    exact = _unrolled(e) + guards
    for loop in _unrolled(e, bounded=True) + guards:
        where, opcodes = loop.location, {op.opcode for op in e.before.steering(loop)}
        if size := source.steering(where, r"(?i)warp\.?size"):
            kind, cause = "warp-size", f"`{size}` steers this loop, which kept it rolled"
        elif source.steering(where, "blockDim") or opcodes & _POSITIONS == {ops.BLOCK_DIM}:
            kind, cause = "block-shape", "`blockDim` steers this loop, which kept it rolled"
        elif ops.THREAD_IDX in opcodes and loop in exact:
            kind, cause = "thread-bounds", "this loop's bounds depend on the thread"
        else:
            continue
        message = f"{cause}. Its number of passes is now known, and it is unrolled"
        yield fix(where, kind, message, e.share_before(where))


def signed_indices(e: Evidence) -> Iterator[Note]:
    had, has = (Counter(op.location for op in wraparounds(x)) for x in (e.before, e.after))
    left = {location for location in has if 2 * has[location] > had[location]}
    unrolled = {op for loop in _unrolled(e) for op in loop.walk()}

    def is_constant(index: Op) -> bool:
        return index in unrolled and all(x.operands for x in e.before.feeding(index.operands[:1]))

    found = [op for op in wraparounds(e.before) if op.location not in left and not is_constant(op)]
    repeats = Counter(op.location for op in found)
    gone = [op for op in found if op in e.before.looped or repeats[op.location] >= _MANY]
    if not gone:
        return
    hottest = max(gone, key=e.before.estimate.work.__getitem__).location
    # A test, an addition and the selection.
    share = min(5 * e.before.estimate.share(gone), e.share_before(hottest))
    message = (
        f"{'' if e.subject.is_c else 'indices are signed 64-bit integers, so '}each index here was"
        " tested for counting from the end. None can be negative in this launch, so the wraparound"
        " tests are gone"
    )
    yield fix(hottest, "wrap", message, share)
    for loop, passes in e.before.estimate.passes.items():
        here = [op for op in loop.walk() if op in gone]
        counter = loop.regions[0].arguments[0]
        counts = any(counter in op.operands for op in e.before.feeding(x.result for x in here))
        if (
            counts
            and passes
            and loop not in _unrolled(e)
            and "range" in source.code_at(loop.location)
        ):
            message = (
                "`range` counts with a signed 64-bit integer. Its indices now advance by addition"
            )
            yield fix(loop.location, "range", message, share / 2)


def _repeated(e: Evidence, accesses: list[Op]) -> list[Location]:
    """The lines that make such an access many times. nvcc has unrolled some loops already."""
    times = Counter[Location]()
    for op in accesses:
        times[op.location] += _MANY if op in e.before.looped else 1
    return [location for location, n in times.items() if n >= _MANY]


def _global_accesses(e: Evidence) -> list[Op]:
    everything = e.before.kernel.body.walk()
    return [
        x for x in everything if x.opcode in (ops.LOAD, ops.STORE) and x.operands[0].type is GLOBAL
    ]


def unsigned_indices(e: Evidence) -> Iterator[Note]:
    def may_wrap(op: Op) -> bool:
        is_sum = op.opcode is ops.ZEXT and op.operands[0].made_by(ops.ADD)
        feeding = e.before.feeding(op.operands) if is_sum else ()
        return any(x.opcode in (ops.BLOCK_IDX, ops.PARAM) for x in feeding)

    indices = {
        op: access
        for access in (_global_accesses(e) if e.subject.is_c else ())
        for op in e.before.feeding(access.operands[:1])
        if may_wrap(op) and (op in e.before.looped) == (access in e.before.looped)
    }
    for location in _repeated(e, list(indices.values())):
        message = (
            "an unsigned index may wrap around, so each address here was computed afresh. In this"
            " launch it cannot, and they are offsets from one"
        )
        yield fix(location, "unsigned", message, e.share_before(location))


def small_divisions(e: Evidence) -> Iterator[Note]:
    ranges = e.after.ranges
    large = {
        op.location
        for op in e.after.having(*ops.DIVISIONS)
        if not all(ranges[x].within(_UNSIGNED_32) for x in op.operands)
    }
    large |= {Location(x.file, x.line) for x in e.subject.remarks if x.kind == "division"}
    for op in e.before.having(*ops.DIVISIONS):
        is_written = re.search("[/%]|divmod", source.code_at(op.location))
        is_shift = op.operands[1].number is not None and op.operands[1].number.bit_count() == 1
        if op.location in large or op.result.type.bits < 64 or is_shift or not is_written:
            continue
        share = e.share_before(op.location)
        if e.subject.is_c:
            message = "this 64-bit division is of small numbers in this launch, so it is done in 32"
            yield fix(op.location, "wide-division", message, share)
        elif op.opcode in (ops.FLOORDIV, ops.FLOORMOD):
            message = (
                "floor division and modulo take 64 bits and a correction for signs. These operands"
                " are small and not negative, so both are dropped"
            )
            yield fix(op.location, "floor", message, share)


def loads_above_stores(e: Evidence) -> Iterator[Note]:
    if any("restrict" in x for x in source.c_parameters(e.subject.location)):
        return
    aliasing, accesses = e.before.aliasing, _global_accesses(e)
    rolled = {op for x in e.before.having(ops.LOOP) if x not in _unrolled(e) for op in x.walk()}
    stores = [op for op in accesses if op.opcode is ops.STORE and op not in rolled]
    if not stores:
        return
    loops = [loop for loop in _unrolled(e) if not set(stores).isdisjoint(loop.walk())]
    behind = {*accesses[accesses.index(stores[0]) :], *(op for x in loops for op in x.walk())}
    written = {origin for op in stores for origin in aliasing.origins(op.operands[0])}
    waiting = [
        op
        for op in accesses
        if op.opcode is ops.LOAD and op in behind - rolled and None not in written
        if aliasing.origins(op.operands[0]).isdisjoint({None, *written})
    ]
    for location in _repeated(e, waiting):
        message = (
            "each load here waited behind the store before it, since the arrays might overlap. In"
            " this launch they do not, so the loads are in flight together"
        )
        yield fix(location, "latency", message, e.share_before(location))


def widened_accesses(e: Evidence) -> Iterator[Note]:
    if not e.subject.target.startswith("sm_") or e.subject.origin != "lanewise":
        return
    written: dict[Location, dict[str, int]] = defaultdict(dict)
    for op in _global_accesses(e):
        size = op.moved.type.size
        widths, opcode = written[op.location], "ld" if op.results else "st"
        widths[opcode] = max(
            widths.get(opcode, size), op.attribute.alignment if op.attribute else 0
        )
    # A load that is the same in every lane is cheap at any width.
    wanted = {
        x.location
        for x in e.after.estimate.profile.samples
        if x.requests and x.requests.sectors > 1
        if x.requests.width > min(written[x.location].values(), default=WIDEST_ACCESS)
    }
    for x in e.instructions(e.subject.ours):
        before = written[x.location].get(x.opcode, WIDEST_ACCESS)
        if (
            x.location in wanted
            and is_access(x)
            and space_of(x) == "global"
            and width_of(x) > before
        ):
            message = (
                "neighbouring accesses here were narrow, since their alignment was unknown. The"
                " launch's arrays are aligned, so they are now wide vector accesses"
            )
            yield fix(x.location, "vector", message, e.share_before(x.location))


def regrouped_lanes(e: Evidence) -> Iterator[Note]:
    message = (
        "other compilers may move this across a divergent branch, or out of its loop, which changes"
        " the result. Here it involves exactly the lanes that the source brings to it"
    )
    for construct in e.before.having(ops.IF, ops.LOOP):
        for op in construct.walk():
            is_written = op.opcode is ops.ACTIVEMASK and (
                e.subject.is_c or "activemask" in source.code_at(op.location)
            )
            if is_written and e.before.uniformity.splits_warp(construct):
                yield fix(op.location, "lanes", message, 0)

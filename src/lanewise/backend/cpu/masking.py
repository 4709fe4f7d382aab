"""What loads and stores share: the choice between a whole access and a masked one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.backend.cpu.addresses import MIN_RUN, pointer_in
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm.writer import Operand, literals
from lanewise.ir.nodes import Value
from lanewise.ir.types import I32


def runs_of(lanes: Lanes, address: Value, length: int) -> list[tuple[Operand, range]]:
    starts = range(0, lanes.width, length)
    return [(pointer_in(lanes, address, n), range(n, n + length)) for n in starts]


def can_mask(lanes: Lanes, length: int, size: int) -> bool:
    processor = lanes.frame.processor
    return length >= MIN_RUN and (processor.has_masks or (size >= 4 and processor.has("avx2")))


def by_fullness(
    lanes: Lanes,
    full: Callable[[], None],
    partial: Callable[[], None],
    as_fast: bool = False,
    harmless: Callable[[], Operand] | None = None,
) -> None:
    """`as_fast` says that the partial way will do for a full warp too, and `harmless` tests
    whether the full way will do for this partial one."""
    f = lanes.f
    if lanes.active is lanes.everyone:
        full()
    elif as_fast:
        partial()
    else:
        is_full = f.compare("eq", lanes.active, lanes.everyone)
        with f.block() as done:
            with f.when(f.binary("or", is_full, harmless()) if harmless else is_full):
                with lanes.only(lanes.everyone):
                    full()
                f.jump(done)
            partial()


def mask_of(lanes: Lanes, owners: Sequence[int | None]) -> Operand:
    """Whether each of these lanes, which lie near each other, is active."""
    f = lanes.f
    if lanes.frame.processor.has_masks:
        mask = lanes.to_vector(lanes.active)
        return f.permute(mask, [lanes.width if x is None else x for x in owners], mask.like(0))
    # LLVM would build that vector bit by bit.
    parts = []
    for some in (owners[n : n + I32.bits] for n in range(0, len(owners), I32.bits)):
        first = min((x for x in some if x is not None), default=0) // I32.bits * I32.bits
        active = f.splat(f.resize(f.binary("lshr", lanes.active, first), "i32"), len(some))
        bits = literals("i32", [0 if x is None else I32.wrap(1 << x - first) for x in some])
        parts.append(f.compare("ne", f.binary("and", active, bits), 0))
    return f.concatenate(parts)

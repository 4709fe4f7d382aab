"""What loads and stores share: the choice between a whole access and a masked one."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.backend.cpu.addresses import MIN_RUN, pointer_in
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm.writer import Operand
from lanewise.ir.nodes import Value


def runs_of(lanes: Lanes, address: Value, length: int) -> list[tuple[Operand, range]]:
    starts = range(0, lanes.width, length)
    return [(pointer_in(lanes, address, n), range(n, n + length)) for n in starts]


def can_mask(lanes: Lanes, length: int, size: int) -> bool:
    processor = lanes.frame.processor
    return length >= MIN_RUN and (processor.has_masks or (size >= 4 and processor.has("avx2")))


def by_fullness(
    lanes: Lanes, full: Callable[[], None], partial: Callable[[], None], as_fast: bool = False
) -> None:
    """`as_fast` says that the partial way will do for a full warp too."""
    f = lanes.f
    if lanes.active is lanes.everyone:
        full()
    elif as_fast:
        partial()
    else:
        with f.block() as done:
            with f.when(f.compare("eq", lanes.active, lanes.everyone)):
                with lanes.only(lanes.everyone):
                    full()
                f.jump(done)
            partial()

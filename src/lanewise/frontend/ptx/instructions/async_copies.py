"""`cp.async` and `mbarrier`. A copy is made at once, so nothing ever waits for one.

A barrier is one word that only additions change. From its lowest bit, it has the arrivals still to
come, the bytes still to come, the arrivals that each phase expects, and the parity of the phase.
"""

from __future__ import annotations

from lanewise.frontend.ptx.accesses import POLLED
from lanewise.frontend.ptx.instructions.memory import take_hints
from lanewise.frontend.ptx.step import Step, handles
from lanewise.ir import ops
from lanewise.ir.expression import Expr, branch, loop, select
from lanewise.ir.nodes import constant
from lanewise.ir.types import BOOL, I8, I32, I64

_COUNT_MASK = 2**20 - 1
_BYTES_AT, _EXPECTED_AT, _PHASE_AT = 20, 41, 63
_NO_BYTES = 2**20 << _BYTES_AT
"""The count of bytes may go below zero, so it is biased."""


@handles("cp")
def _copy(s: Step) -> None:
    s.need("async")
    if s.take("mbarrier"):
        s.need("arrive")
        barrier = _Barrier(s, 0)
        if s.take("noinc"):
            barrier.add(barrier.address.like(-1, I64))
    elif s.take("wait_group"):
        s.literal(0)
    elif not s.take("commit_group", "wait_all"):
        _start_copy(s)


def _start_copy(s: Step) -> None:
    s.need("ca", "cg")
    has_limit = s.count - ("L2::cache_hint" in s.modifiers) > 3
    take_hints(s)
    size = s.literal(2)
    if (s.space(), s.space()) != ("shared", "global") or size not in (4, 8, 16):
        raise s.unmodelled()
    target, source = (Expr(s.builder, s.address(position)) for position in (0, 1))
    wanted = target.like(size, I32)
    if has_limit:
        limit = Expr(s.builder, s.read_as_is(3))
        wanted = select(limit, 0, wanted) if limit.type is BOOL else Expr(s.builder, s.read(3, I32))

    def whole() -> list[Expr]:
        s.store("shared", target.value, *s.load("global", source.value, I32, size // 4))
        return []

    def one_byte(number: Expr, unused: Expr) -> list[Expr]:
        to, at = (x + Expr(s.builder, s.convert(number.value, x.type)) for x in (target, source))
        s.store("shared", to.value, *s.load("global", at.value, I8))
        return [unused]

    def padded() -> list[Expr]:
        s.store("shared", target.value, *[constant(I32, 0)] * (size // 4))
        loop(wanted.convert(ops.ZEXT, I64), [wanted], one_byte)
        return []

    if wanted.value.number == size:
        whole()
    else:
        branch(wanted < size, padded, whole)


class _Barrier:
    def __init__(self, s: Step, position: int) -> None:
        s.type("b64")
        s.take("release", "acquire", "relaxed")
        s.take("cta", "cluster")
        self.s, self.space, self.address = s, s.space(), Expr(s.builder, s.address(position))

    def _changed_by(self, change: Expr) -> Expr:
        old = self.s.atomic(self.space, self.address.value, "add", change.value)
        return Expr(self.s.builder, old)

    def add(self, change: Expr) -> Expr:
        """Gives the word as it was. Whoever leaves nothing to come starts the next phase."""
        self.s.builder.effect(ops.FENCE, attribute="block")
        old = self._changed_by(change)
        new = old + change
        with self.s.builder.when((new & (1 << _EXPECTED_AT) - 1).equals(_NO_BYTES).value):
            self._changed_by(((new >> _EXPECTED_AT) & _COUNT_MASK) + (1 << _PHASE_AT))
        return old

    def phase(self) -> Expr:
        self.s.builder.effect(ops.FENCE, attribute="block")
        (word,) = self.s.load(self.space, self.address.value, I64, vouched=POLLED)
        self.s.builder.effect(ops.FENCE, attribute="block")
        return Expr(self.s.builder, word) >> _PHASE_AT


def _count(s: Step, position: int) -> Expr:
    return Expr(s.builder, s.convert(s.read(position, I32), I64))


@handles("mbarrier")
def _mbarrier(s: Step) -> None:
    if kind := s.take("arrive", "arrive_drop"):
        _arrive(s, drops=kind == "arrive_drop")
    elif s.take("test_wait", "try_wait"):
        _test(s)
    elif kind := s.take("expect_tx", "complete_tx"):
        change = _count(s, 1) << _BYTES_AT
        _Barrier(s, 0).add(change if kind == "expect_tx" else 0 - change)
    elif s.take("pending_count"):
        s.write(0, s.convert(s.op(ops.AND, s.read(1, s.type("b64")), _COUNT_MASK), I32))
    elif s.need("init", "inval") == "init":
        barrier, word = _Barrier(s, 0), _count(s, 1) * (1 + (1 << _EXPECTED_AT)) + _NO_BYTES
        s.store(barrier.space, barrier.address.value, word.value)
    else:
        _Barrier(s, 0)


def _arrive(s: Step, drops: bool) -> None:
    s.take("noComplete")
    barrier, expects_bytes = _Barrier(s, 1), s.take("expect_tx")
    count = _count(s, 2) if s.count > 2 and not expects_bytes else barrier.address.like(1, I64)
    change = count * (-1 - (drops << _EXPECTED_AT))
    if expects_bytes:
        change += _count(s, 2) << _BYTES_AT
    s.write(0, barrier.add(change).value)


def _test(s: Step) -> None:
    if s.count > 3:
        s.read(3, I32)  # How long `try_wait` may block. It need not block at all.
    waited_for = (
        _count(s, 2) & 1 if s.take("parity") else Expr(s.builder, s.read(2, I64)) >> _PHASE_AT
    )
    s.write(0, (~_Barrier(s, 1).phase().equals(waited_for)).value)

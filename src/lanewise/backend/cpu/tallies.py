"""Tables in which a thread combines its atomic updates, so that cores do not fight over them."""

from __future__ import annotations

from lanewise.backend.llvm.atomics import NATIVE_UPDATES, updated
from lanewise.backend.llvm.writer import Function, Operand, bits_of, i64, literal

_SLOTS = 1024


class Tally:
    """For one kind of update. An address has one slot, and evicts any other that it finds there."""

    def __init__(self, f: Function, kind: str, element: str) -> None:
        self.f, self.kind, self.element = f, kind, element
        self._addresses, self._totals = f.stack("i64", _SLOTS), f.stack(element, _SLOTS)
        with f.filling(f.prologue):
            f.call(
                "void",
                "llvm.memset.p0.i64",
                self._addresses,
                literal("i8", 0),
                i64(8 * _SLOTS),
                literal("i1", 0),
            )

    def add(self, address: Operand, value: Operand) -> None:
        f = self.f
        slot = f.binary("and", f.binary("udiv", address, bits_of(self.element) // 8), _SLOTS - 1)
        owner = f.index(self._addresses, "i64", slot)
        total = f.index(self._totals, self.element, slot)
        with f.block() as done:
            with f.when(f.compare("eq", f.load("i64", owner), address)):
                f.store(total, updated(f, self.kind, f.load(self.element, total), value))
                f.jump(done)
            self._evict(slot)
            f.store(owner, address)
            f.store(total, value)

    def empty(self) -> None:
        with self.f.counting(i64(0), i64(_SLOTS)) as (slot, _):
            self._evict(slot)

    def _evict(self, slot: Operand) -> None:
        f = self.f
        address = f.load("i64", f.index(self._addresses, "i64", slot))
        with f.when(f.compare("ne", address, 0)):
            total = f.load(self.element, f.index(self._totals, self.element, slot))
            f.atomic(NATIVE_UPDATES[self.kind], f.pointer(address), total)

"""Masked and checked accesses to the arrays of a launch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.prover import MAX_PASSES
from lanewise.errors import Bytes
from lanewise.ir import ops, tiles
from lanewise.ir.expression import Expr, apply, branch, break_if, loop, select
from lanewise.ir.nodes import TRUE, Op, Value
from lanewise.ir.ops import Parameter
from lanewise.ir.signature import ArrayArgument
from lanewise.ir.types import GLOBAL, I64, Type
from lanewise.passes.tiles.lowering.addresses import Addresses
from lanewise.passes.tiles.lowering.elements import held_as, rounded, widened
from lanewise.passes.tiles.lowering.places import Place, Warp

NO_ARRAY = "this address is in no array that the kernel was given"
_UPDATES = ("", "and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exchange")
"""By the kind of a `tt.atomic_rmw`."""


class _Array(NamedTuple):
    name: str
    pointer: Expr
    low: Expr
    """The offset of its lowest byte, which a negative stride puts before its first element."""
    size: Expr

    def offset(self, address: Expr) -> Expr:
        return address - self.pointer.convert(ops.BITCAST, I64)


class Memory:
    def __init__(self, warp: Warp, aliasing: Aliasing) -> None:
        self.warp, self.builder, self.aliasing = warp, warp.builder, aliasing
        self.addresses = Addresses(warp)
        self.arrays: dict[int, _Array] = {}

    def declare(self, key: int, first: Parameter, argument: ArrayArgument) -> Value:
        """Emits the parameters of an array, and gives its address."""

        def parameter(number: int, type: Type) -> Expr:
            attribute = first._replace(position=first.position + number)
            return self.warp.expr(self.builder.value(ops.PARAM, type=type, attribute=attribute))

        pointer = parameter(0, GLOBAL)
        numbers = [parameter(1 + n, I64) for n in range(2 * argument.ndim)]
        extents, strides = numbers[: argument.ndim], numbers[argument.ndim :]
        low, size = pointer.like(0, I64), pointer.like(argument.dtype.itemsize, I64)
        for extent, stride in zip(extents, strides, strict=True):
            reach = (extent - 1) * stride
            low, size = low + apply(ops.MIN, reach, 0), size + apply(ops.MAX, reach, 0 - reach)
        for extent in extents:
            size = select(extent.equals(0), 0, size)
        self.arrays[key] = _Array(f"`{first.name}`", pointer, low, size)
        return pointer.convert(ops.BITCAST, I64).value

    def _checked(self, op: Op, address: Expr, size: int) -> Expr:
        """The address as a pointer into an array that the op's pointers may come from."""
        origins = self.aliasing.origins(op.operands[0])
        named = {x.position for x in origins if isinstance(x, Parameter)}
        arrays = [x for key, x in self.arrays.items() if None in origins or key in named]
        if len(arrays) == 1 and None not in origins:
            (array,) = arrays
        else:
            found, nowhere = self.warp.expr(TRUE).like(0), address.like(0)
            array = arrays[0] if arrays else _Array("", address.like(0, GLOBAL), nowhere, nowhere)
            for other in arrays:
                inside = apply(ops.ULT, other.offset(address) - other.low, other.size)
                parts = (select(inside, *pair) for pair in zip(other[1:], array[1:], strict=True))
                found, array = found | inside, _Array("the array that this points into", *parts)
            with self.builder.when((~found).value):
                self.builder.effect(ops.TRAP, attribute=NO_ARRAY)
        offset, places = array.offset(address), apply(ops.MAX, array.size + (1 - size), 0)
        what = Bytes(array.name, size, size)
        self.builder.effect(ops.CHECK, (offset - array.low).value, places.value, attribute=what)
        return apply(ops.OFFSET, array.pointer, offset)

    def _masked(
        self,
        op: Op,
        place: Place,
        address: Value,
        mask: Expr,
        others: Sequence[Expr],
        emit: Callable[[Expr], Sequence[Expr]],
    ) -> Sequence[Expr]:
        pointers = op.operands[0].type
        size = held_as(tiles.pointee(pointers)).size

        def at(address: Expr) -> Sequence[Expr]:
            if mask.value is TRUE:
                return emit(self._checked(op, address, size))
            return branch(mask, lambda: emit(self._checked(op, address, size)), lambda: others)

        if op.opcode is tiles.ATOMIC:
            return at(self.warp.expr(address))
        return self.addresses.access(address, pointers, place, size, at)

    def load(
        self, op: Op, place: Place, address: Value, mask: Value = TRUE, *other: Value
    ) -> Value:
        type, masked = held_as(op.result.type), self.warp.expr(mask)
        others = [self.warp.expr(other[0]) if other else masked.like(0, type)]
        (loaded,) = self._masked(
            op, place, address, masked, others, lambda at: [at.convert(ops.LOAD, type)]
        )
        return loaded.value

    def store(self, op: Op, place: Place, address: Value, value: Value, mask: Value = TRUE) -> None:
        def emit(pointer: Expr) -> Sequence[Expr]:
            self.builder.effect(ops.STORE, pointer.value, value)
            return ()

        self._masked(op, place, address, self._once(place, mask), (), emit)

    def _once(self, place: Place, mask: Value) -> Expr:
        first = self.warp.first_copy(place)
        return self.warp.expr(mask) if first.value is TRUE else first & self.warp.expr(mask)

    def update(self, op: Op, place: Place, address: Value, *operands: Value) -> Value:
        """Gives the old value, in the first of the lanes that are at the place."""
        type, is_swap = op.result.type, op.attribute.name == "tt.atomic_cas"
        kind = "cas" if is_swap else _UPDATES[op.attribute.integer("atomic_rmw_op")]
        values = [*map(self.warp.expr, operands if is_swap else operands[:1])]
        mask = operands[1] if len(operands) > len(values) else TRUE

        def emit(pointer: Expr) -> Sequence[Expr]:
            # Some processors stop the process at a misaligned atomic.
            with self.builder.when(((self.warp.expr(address) & values[0].type.size - 1) > 0).value):
                self.builder.effect(ops.TRAP, attribute="the address of this atomic is misaligned")
            if kind == "fadd" and type.name in tiles.NARROW_FLOATS:
                return [_add_narrow(pointer, values[0], type)]
            if kind != "fadd" and values[0].type.kind == "float":
                return [_atomic(kind, pointer, *(x.bits() for x in values)).as_float()]
            return [_atomic(kind, pointer, *values)]

        (old,) = self._masked(
            op, place, address, self._once(place, mask), [values[0].like(0)], emit
        )
        return old.value


def _atomic(kind: str, pointer: Expr, *operands: Expr) -> Expr:
    values = (x.value for x in (pointer, *operands))
    return Expr(pointer.builder, pointer.builder.value(ops.ATOMIC, *values, attribute=kind))


def _add_narrow(pointer: Expr, addend: Expr, type: Type) -> Expr:
    """Some lane succeeds in each pass, so this waits for no one, and its count says so."""

    def attempt(_: Expr, guess: Expr) -> list[Expr]:
        total = rounded(widened(guess, type) + widened(addend, type), type)
        seen = _atomic("cas", pointer, guess, total)
        break_if(seen.equals(guess), seen)
        return [seen]

    return loop(MAX_PASSES, [addend.like(0)], attempt)[0]

"""`device_print` and `device_assert`. A line is printed for each element, as on a GPU."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.ir import ops, tiles
from lanewise.ir.expression import Expr
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import BOOL, F64, I32, I64, Type
from lanewise.passes.tiles.lowering.elements import rounded, widened
from lanewise.passes.tiles.lowering.places import Place, Warp, axes, pick


def report(warp: Warp, op: Op, elements: Callable[[Op, Place], list[Value]]) -> None:
    def check(place: Place) -> None:
        with warp.builder.when((~warp.expr(elements(op, place)[0])).value):
            warp.builder.effect(ops.TRAP, attribute=f"assertion failed: {message}".strip(": "))

    message = op.attribute.text("message")
    if op.opcode is tiles.PRINT:
        _print(warp, op, elements)
    elif op.operands[0].type.shape:
        warp.sweep(op.operands[0].type, check)
    else:
        # This may stand in a combiner, where the lanes are apart and cannot synchronize.
        check(())


def _print(warp: Warp, op: Op, elements: Callable[[Op, Place], list[Value]]) -> None:
    builder, prefix = warp.builder, op.attribute.text("prefix")
    program = [builder.value(ops.BLOCK_IDX, attribute=axis) for axis in range(3)]
    program = [warp.expr(x).resized(I64).value for x in program]

    def line(place: Place, pieces: list[str], *numbers: Value) -> None:
        with builder.when(warp.first_copy(place).value):
            text = ("pid (", "d", ", ", "d", ", ", "d", ")" + pieces[0], *pieces[1:])
            builder.effect(ops.PRINT, *program, *numbers, attribute=text)

    def operand(position: int) -> None:
        type = op.operands[position].type
        label = prefix + (f"(operand {position}) " if len(op.operands) > 1 else "")
        pieces = [" idx ("]
        for extent in type.shape:
            pieces += [f"%{len(str(extent))}d", ", "]
        pieces[-1] = f") {label.lstrip()}" if type.shape else f" idx () {label.lstrip()}"
        only = Op(op.opcode, [op.operands[position]])

        def visit(place: Place) -> None:
            index = [warp.number(pick(place, axis), I64).value for axis in axes(type.shape)]
            style, shown = _styled(op, position, warp.expr(elements(only, place)[0]), type)
            line(place, [*pieces, style, "\n"], *index, shown.value)

        warp.sweep(type, visit)

    for position in range(len(op.operands)):
        operand(position)
    if not op.operands:
        line((), [f"{prefix}\n"])


def _styled(op: Op, position: int, held: Expr, type: Type) -> tuple[str, Expr]:
    in_hex = op.attribute.text("hex") == "true" or type.kind == "pointer"
    if type.kind == "float" and not in_hex:
        return "f", rounded(widened(held, type), F64)
    bits = held.bits() if held.type.kind == "float" else held
    if not in_hex and op.attribute.integers("isSigned")[position] and bits.type is not BOOL:
        return "d", bits.resized(I64)
    wide = bits if bits.type is I64 else bits.convert(ops.ZEXT, I64)
    return f"0x%0{max(type.bits, I32.size) // 4}x" if in_hex else "u", wide

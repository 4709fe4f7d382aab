"""The meaning of straight-line IR, for z3."""

import z3

from lanewise.ir import ops


def _truth(condition):
    return z3.If(condition, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def _quotient(rounded):
    def divide(a, b):
        overflows = z3.And(a == 1 << a.size() - 1, b == -1)
        return z3.If(z3.Or(b == 0, overflows), 0, rounded(a, b))

    return divide


def _unless_by_zero(function):
    return lambda a, b: z3.If(b == 0, 0, function(a, b))


def _floored(a, b):
    return z3.If(z3.And(z3.SRem(a, b) != 0, (a < 0) != (b < 0)), a / b - 1, a / b)


def _leading_zeros(a):
    return sum(z3.If(z3.LShR(a, n) == 0, z3.BitVecVal(1, a.size()), 0) for n in range(a.size()))


MEANINGS = {
    ops.COPY: lambda a: a,
    ops.SELECT: lambda test, a, b: z3.If(test == 1, a, b),
    ops.ADD: lambda a, b: a + b,
    ops.OFFSET: lambda a, b: a + b,
    ops.SUB: lambda a, b: a - b,
    ops.MUL: lambda a, b: a * b,
    ops.FLOORDIV: _quotient(_floored),
    ops.SDIV: _quotient(lambda a, b: a / b),
    ops.UDIV: _unless_by_zero(z3.UDiv),
    ops.FLOORMOD: _unless_by_zero(lambda a, b: a % b),
    ops.SREM: _unless_by_zero(z3.SRem),
    ops.UREM: _unless_by_zero(z3.URem),
    ops.MIN: lambda a, b: z3.If(a < b, a, b),
    ops.MAX: lambda a, b: z3.If(a < b, b, a),
    ops.UMIN: lambda a, b: z3.If(z3.ULT(a, b), a, b),
    ops.UMAX: lambda a, b: z3.If(z3.ULT(a, b), b, a),
    ops.AND: lambda a, b: a & b,
    ops.OR: lambda a, b: a | b,
    ops.XOR: lambda a, b: a ^ b,
    ops.NOT: lambda a: ~a,
    ops.SHL: lambda a, b: a << b,
    ops.LSHR: z3.LShR,
    ops.ASHR: lambda a, b: a >> b,
    ops.CLZ: _leading_zeros,
    ops.EQ: lambda a, b: _truth(a == b),
    ops.LT: lambda a, b: _truth(a < b),
    ops.ULT: lambda a, b: _truth(z3.ULT(a, b)),
}
CASTS = {
    ops.SEXT: lambda a, bits: z3.SignExt(bits - a.size(), a),
    ops.ZEXT: lambda a, bits: z3.ZeroExt(bits - a.size(), a),
    ops.TRUNC: lambda a, bits: z3.Extract(bits - 1, 0, a),
    ops.BITCAST: lambda a, bits: a,
}


def stores(kernel, solver):
    """For each store, whether it runs, its address and its value. The solver gets the ranges."""
    terms, found = {}, []

    def term(value):
        return terms[value] if value.number is None else z3.BitVecVal(value.number, value.type.bits)

    def visit(region, reached):
        for op in region.ops[:-1]:
            operands = list(map(term, op.operands))
            if op.opcode is ops.PARAM:
                _, name, lowest, highest, _ = op.attribute
                terms[op.result] = variable = z3.BitVec(name, op.result.type.bits)
                if lowest is not None:
                    solver.add(variable >= lowest, variable <= highest)
            elif op.opcode is ops.STORE:
                found.append((reached, *operands))
            elif op.opcode is ops.IF:
                visit(op.regions[0], z3.And(reached, operands[0] == 1))
                visit(op.regions[1], z3.And(reached, operands[0] == 0))
            elif op.opcode in CASTS:
                terms[op.result] = CASTS[op.opcode](*operands, op.result.type.bits)
            else:
                terms[op.result] = MEANINGS[op.opcode](*operands)

    visit(kernel.body, z3.BoolVal(True))
    return found

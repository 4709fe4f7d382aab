"""z3 proves that what the integer rules make is equal, for all inputs, to what they were given.

Rules that hold at any width are proved at 8 bits, where division is tractable.
"""

import random

import numpy as np
import pytest
import z3
from passes.solver import MEANINGS, stores
from property.oracle import seeds

from lanewise.ir import ops
from lanewise.ir.builder import Builder, fold
from lanewise.ir.nodes import Kernel, constant
from lanewise.ir.text import to_text
from lanewise.ir.types import BOOL, F32, F64, GLOBAL, I8, I16, I32, I64, SCALARS
from lanewise.passes import tidy
from lanewise.passes.reciprocals import by_reciprocal
from lanewise.passes.rules import RULES, division, floats

# A name stands for a parameter, and `(opcode, operands...)` or `(cast, operand, type)` for an op.
PARAMETERS = {
    **dict.fromkeys("abc", (I8, None, None)),
    **dict.fromkeys("pq", (BOOL, None, None)),
    "small": (I8, 0, 7),
    "other": (I8, 0, 9),
    "positive": (I8, 8, 127),
    **dict.fromkeys("uv", (I32, None, None)),
    **dict.fromkeys("wz", (I64, None, None)),
    **dict.fromkeys(("s16", "t16", "u16"), (I16, 0, 100)),
    "pointer": (GLOBAL, None, None),
}
WORDS = ("zext", "u", "i64"), ("zext", "v", "i64")
EXAMPLES = [
    ("copy", "a"),
    ("not", ("not", "p")),
    ("select", ("not", "p"), "a", "b"),
    *[("select", "p", *pair) for x in (True, False, "p") for pair in ((x, "q"), ("q", x))],
    ("select", "p", ("select", "p", "a", "b"), "c"),
    ("select", "p", "c", ("select", "p", "a", "b")),
    *[("select", (lt, "a", "b"), *pair) for lt in ("lt", "ult") for pair in ("ab", "ba")],
    *[("eq", ("zext", "p", "i8"), n) for n in (0, 1)],
    ("eq", ("select", "p", ("select", "q", "a", 2), 3), 3),
    ("eq", ("select", "p", ("select", "q", ("copy", 1), 2), 3), 2),
    ("select", ("lt", "a", 0), ("sub", 0, "a"), "a"),
    *[("select", ("lt", n, "a"), "a", ("sub", 0, "a")) for n in (0, -1)],
    ("select", "p", ("select", "q", "a", "b"), "b"),
    ("eq", ("and", ("xor", "a", "b"), 7), 0),
    ("lt", "small", "positive"),
    ("lt", ("or", "a", "b"), 0),
    ("lt", -1, ("or", "a", "b")),
    *[(opcode, "a", x) for opcode in ("and", "or", "xor") for x in ("a", 0, -1)],
    ("and", "small", 15),
    *[
        (x, "other", "small")
        for x in ("udiv", "urem", "sdiv", "srem", "umin", "umax", "lshr", "ult")
    ],
    ("ashr", "a", 0),
    *[(opcode, "small", "positive") for opcode in ("min", "max", "floormod")],
    ("or", ("mul", "a", 8), "small"),
    *[(opcode, "a", 8) for opcode in ("floordiv", "udiv", "floormod", "urem")],
    *[
        (x, ("add", ("add", ("mul", "other", 11), "small"), 12), 11)
        for x in ("floordiv", "floormod")
    ],
    ("and", ("add", ("mul", "a", 16), ("add", "small", 8)), 15),
    ("ashr", ("add", ("mul", "other", 8), "small"), 3),
    ("floordiv", "s16", ("mul", "t16", "u16")),
    ("add", ("floordiv", "s16", "t16"), ("floordiv", "s16", ("mul", "t16", "u16"))),
    *[(x, (y, "a", "i16"), "i32") for x in ("sext", "zext") for y in ("sext", "zext") if x == y],
    *[("trunc", (cast, "a", "i32"), to) for cast in ("sext", "zext") for to in ("i8", "i16")],
    ("sext", ("trunc", "s16", "i8"), "i32"),
    ("bitcast", ("bitcast", "w", "global"), "i64"),
    ("and", ("add", "w", "z"), 2**32 - 1),
    *[(opcode, *WORDS) for opcode in ("and", "or", "xor", "eq", "ashr", "min", "max", "lt")],
    *[("trunc", (opcode, "w", "z"), "i32") for opcode in ("add", "sub", "mul", "xor")],
    ("offset", ("offset", "pointer", 4), ("add", "w", 8)),
]


def kernel_that_stores(expression, guard=True):
    builder, made = Builder(), {}

    def value(term, type=I8):
        if isinstance(term, int):
            return constant(BOOL if isinstance(term, bool) else type, term)
        if isinstance(term, str):
            return made[term]
        name, *operands = term
        if operands[-1] in SCALARS:
            return builder.value(ops.OPCODES[name], value(operands[0]), type=SCALARS[operands[1]])
        given = {n: value(x) for n, x in enumerate(operands) if not isinstance(x, int)}
        chosen = [x.type for n, x in given.items() if n or name != "select"]
        type = I64 if name == "offset" else chosen[0] if chosen else I8
        values = [given.get(n) or value(x, type) for n, x in enumerate(operands)]
        return builder.value(ops.OPCODES[name], *values)

    for position, (name, (type, *limits)) in enumerate(PARAMETERS.items()):
        made[name] = builder.value(
            ops.PARAM, type=type, attribute=ops.Parameter(position, name, *limits)
        )
    with builder.when(value(guard)):
        builder.effect(ops.STORE, made["pointer"], value(expression))
    builder.effect(ops.YIELD)
    return Kernel("rule", builder.region, (1, 1, 1))


def prove_unchanged(kernel):
    solver, text = z3.Solver(), to_text(kernel)
    ((reached, _, wanted),) = stores(kernel, solver)
    tidy(kernel)
    ((runs, _, actual),) = stores(kernel, solver) or [(z3.BoolVal(False), None, wanted)]
    solver.add(z3.Or(reached != runs, z3.And(reached, wanted != actual)))
    assert solver.check() == z3.unsat, f"{solver.model()}\n{text}\n{to_text(kernel)}"


def test_each_integer_rule_fires_and_is_right(monkeypatch):
    monkeypatch.setattr(division, "I32", I8)
    fired = set()

    def recording(rule):
        def recorded(*arguments):
            if simpler := rule(*arguments):
                fired.add(rule)
            return simpler

        return recorded

    wanted = {x for rules in RULES.values() for x in rules if x.__module__ != floats.__name__}
    for opcode, rules in list(RULES.items()):
        monkeypatch.setitem(RULES, opcode, list(map(recording, rules)))
    for example in EXAMPLES:
        prove_unchanged(kernel_that_stores(example))
    assert {rule.__name__ for rule in wanted - fired} == set()


@pytest.mark.parametrize("opcode", [ops.FLOORDIV, ops.FLOORMOD])
def test_a_reciprocal_gives_the_quotient(opcode):
    solver, builder = z3.Solver(), Builder()
    x, d = (builder.value(ops.PARAM, type=I8, attribute=ops.Parameter(0, n, 0, 127)) for n in "xd")
    builder.effect(ops.STORE, builder.value(opcode, x, d), by_reciprocal(builder, opcode, I8, x, d))
    builder.effect(ops.YIELD)
    ((_, wanted, actual),) = stores(Kernel("reciprocal", builder.region, (1, 1, 1)), solver)
    assert solver.check(wanted != actual) == z3.unsat


def random_integer(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "small", "small", "other", "positive"])

    def operand():
        return random_integer(rng, rng.randrange(depth))

    number = rng.choice([0, 1, 2, 3, 4, 5, 7, 8, 15, -1, -3, 127, -128])
    names = [
        x.name for x in MEANINGS if x.operands in (("I", "I"), ("B", "B")) and x.result != "i1"
    ]
    name = rng.choice([*names, *["add", "sub", "mul"] * 3, "select", "wide"])
    if name == "select":
        return name, random_test(rng, depth - 1), operand(), rng.choice([operand(), number])
    if name == "wide":
        wide = [(rng.choice(["sext", "zext"]), operand(), "i16") for _ in range(2)]
        return "trunc", (rng.choice(["add", "min", "ashr", "umax"]), *wide), "i8"
    return name, operand(), number if rng.random() < 0.6 else operand()


def random_test(rng, depth):
    sides = [random_integer(rng, depth), rng.choice([random_integer(rng, depth), 0, 4, -1])]
    test = rng.choice(["lt", "lt", "ult", "eq"]), *rng.sample(sides, 2)
    return ("not", test) if rng.random() < 0.3 else test


@pytest.mark.parametrize("seed", seeds(quick=4))
def test_random_expressions_under_random_guards(seed):
    rng = random.Random(seed)
    for _ in range(50):
        guard = "and", random_test(rng, 1), random_test(rng, 1)
        prove_unchanged(
            kernel_that_stores(rng.choice([random_integer, random_test])(rng, 3), guard)
        )


def test_the_solver_gives_ops_the_interpreters_meaning():
    numbers = [-128, -127, -7, -1, 0, 1, 2, 7, 8, 127]
    for opcode, meaning in MEANINGS.items():
        if opcode.operands in (("I", "I"), ("B", "B")):
            for a, b in ((a, b) for a in numbers for b in numbers):
                type = BOOL if opcode.result == "i1" else I8
                solved = z3.simplify(meaning(z3.BitVecVal(a, 8), z3.BitVecVal(b, 8))).as_long()
                assert fold(opcode, [constant(I8, a), constant(I8, b)], type) is constant(
                    type, solved
                )


SINGLES = np.array([0.0, -0.0, 0.1, 1, -3.5, 1e-45, 1e-38, 3.4e38, np.inf, -np.inf, np.nan], "f4")
SINGLES = np.concatenate([SINGLES, *(np.nextafter(SINGLES[2:3], x) for x in np.float32([0, 1]))])


@pytest.mark.parametrize("other", [None, 0.1, -0.1, 2.0, 1e300, -1e300, 1e-300, np.inf])
@pytest.mark.parametrize("name", ["fadd", "fsub", "fmul", "fdiv", "fmin", "copysign", "flt", "fle"])
def test_narrowed_floats_keep_their_bits(name, other):
    def results(kernel):
        known = {}
        for op in kernel.body.ops[:-1]:
            operands = [known.get(x, np.array([x.number or 0], x.type.dtype)) for x in op.operands]
            if op.opcode is ops.PARAM:
                known[op.result] = np.meshgrid(SINGLES, SINGLES)[op.attribute.position]
            elif op.opcode.pure:
                known[op.result] = op.opcode.apply(op.result.type, None, *operands)
            else:
                return [repr(x.tolist()) for x in operands]

    builder = Builder()
    a, b = (builder.value(ops.PARAM, type=F32, attribute=ops.Parameter(n, "x")) for n in (0, 1))
    a, b = (builder.value(ops.FCAST, x, type=F64) for x in (a, b))
    b = b if other is None else constant(F64, other)
    both = [builder.value(ops.OPCODES[name], *pair) for pair in ((a, b), (b, a))]
    builder.effect(
        ops.PRINT, *(builder.value(ops.FCAST, x, type=F32) if x.type is F64 else x for x in both)
    )
    builder.effect(ops.YIELD)
    kernel = Kernel("floats", builder.region, (1, 1, 1))
    wanted = results(kernel)
    tidy(kernel)
    assert results(kernel) == wanted
    assert other is not None or "f64" not in to_text(kernel)

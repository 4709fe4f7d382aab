"""Writes small random formulas over every scalar type, in Python and in CUDA C++ at once.

Each is also computed here with NumPy, so the front ends are tested too. A formula reads arrays,
the thread's position and scalars, and may be iterated in a loop.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

THREADS = 40
INTEGERS = {
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
}
IN_C = INTEGERS | {"float32": "float", "float64": "double"}
SMALL = [0, 1, 1, 2, 3, 4, 5, 7, 8, 10, 15, 16, 24, 31, 32, 100, 127, -1, -2, -3, -8]
LARGE = [
    sign * 2**bits + near
    for bits in (7, 15, 16, 24, 31, 32, 53, 63)
    for sign in (1, -1)
    for near in (-1, 0, 1)
]
REALS = [0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 1.5, 2.0, -2.5, 255.5, 2.0**24, 2.0**31, -(2.0**63), 1e30]
RELATIONS = {"<": np.less, "<=": np.less_equal, "==": np.equal, "!=": np.not_equal}
WRAPPING = {"+": np.add, "-": np.subtract, "*": np.multiply}
BITWISE = {"&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor}


@dataclass(frozen=True)
class Term:
    python: str
    cuda: str
    value: Callable
    """Of the arguments and variables, by name."""


def term(type, python, cuda, function, *operands):
    """`{0}`, `{1}`... stand for the operands. The result is converted to the type."""
    python = python.format(*(x.python for x in operands))
    cuda = cuda.format(*(x.cuda for x in operands))

    def value(names):
        return np.asarray(function(*(x.value(names) for x in operands))).astype(type)

    if type == "bool":
        return Term(f"({python})", f"({cuda})", value)
    return Term(f"{type}({python})", f"(({IN_C[type]})({cuda}))", value)


def wrapped(number, type):
    return np.uint64(number % 2**64).astype(type)


def saturated(x, type):
    lowest, highest = np.iinfo(type).min, np.iinfo(type).max
    reals = np.nan_to_num(x.astype(float)).tolist()
    return np.array([min(max(int(real), lowest), highest) for real in reals], type)


class Formula:
    def __init__(self, seed):
        self.seed, self.name, self.rng = seed, f"formula{seed}", random.Random(seed)
        self.types = self.rng.choices(list(IN_C), k=self.rng.randint(1, 3))
        self.parameters, self.variables, self.type = {}, {"t": "int32"}, self.types[0]
        self.first = self.term(self.type, self.rng.randint(1, 4))
        self.passes = self.rng.choice([None, None, "3", "n", "(t & 3)"])
        self.variables |= {"x": self.type, "k": "int32"}
        self.next = self.passes and self.term(self.type, self.rng.randint(1, 3))

    @property
    def python(self):
        lines = [f"def {self.name}({', '.join(['out', 'n', *self.parameters])}):"]
        lines += ["t = cuda.threadIdx.x", f"x = {self.first.python}"]
        if self.passes:
            lines += [f"for k in range({self.passes}):", f"    x = {self.next.python}"]
        return "\n    ".join([*lines, "out[t] = x\n"])

    @property
    def cuda(self):
        own = (f", {IN_C[x]}{'*' * (name[0] == 'a')} {name}" for name, x in self.parameters.items())
        head = f"void {self.name}({IN_C[self.type]}* out, int n{''.join(own)})"
        lines = [f"int t = threadIdx.x; {IN_C[self.type]} x = {self.first.cuda};"]
        if self.passes:
            lines.append(f"for (int k = 0; k < {self.passes}; k++) x = {self.next.cuda};")
        return "\n".join([f'extern "C" __global__ {head} {{', *lines, "out[t] = x;\n}\n"])

    def arguments(self):
        rng = random.Random(self.seed)

        def number(type):
            if type in INTEGERS:
                return wrapped(rng.choice(rng.choice([SMALL, LARGE, [rng.getrandbits(64)]])), type)
            special = [np.inf, -np.inf, np.nan, 1e-40]
            return np.dtype(type).type(rng.choice([*REALS, *special, *[rng.gauss(0, 99)] * 9]))

        own = [
            np.array([number(type) for _ in range(THREADS)]) if name[0] == "a" else number(type)
            for name, type in self.parameters.items()
        ]
        return [np.zeros(THREADS, self.type), np.int32(rng.randrange(7)), *own]

    @np.errstate(all="ignore")
    def result(self):
        _, n, *own = self.arguments()
        t = np.arange(THREADS, dtype=np.int32)
        names = {name: np.full(THREADS, x) for name, x in zip(self.parameters, own, strict=True)}
        x = self.first.value(names | {"t": t})
        passes = {None: 0, "3": 3, "n": n, "(t & 3)": t & 3}[self.passes]
        for k in range(np.max(passes)):
            variables = {"t": t, "x": x, "k": np.full(THREADS, k, np.int32)}
            x = np.where(k < passes, self.next.value(names | variables), x)
        return x

    def term(self, type, depth):
        if depth == 0:
            return self.rng.choice([self.constant, self.named, self.named])(type)
        own = self.integer if type in INTEGERS else self.real
        return self.rng.choice([own, own, own, own, self.converted, self.chosen])(type, depth)

    def below(self, type, depth):
        return self.term(type, self.rng.choice([depth - 1, self.rng.randrange(depth)]))

    def constant(self, type, number=None):
        if type in INTEGERS:
            choices = self.rng.choice([SMALL, SMALL, LARGE])
            number = int(wrapped(self.rng.choice(choices) if number is None else number, type))
            cuda = f"{number % 2**64}ULL"
        else:
            cuda = repr(number := self.rng.choice(REALS))
        return term(type, repr(number), cuda, lambda: np.full(THREADS, number, type))

    def named(self, type):
        """An element of an array (`a...`), a scalar (`s...`) or a variable."""
        fitting = [name for name, own in self.variables.items() if own in ("int32", type)]
        name = self.rng.choice([f"a_{type}", f"a2_{type}", f"s_{type}", *fitting])
        if name not in self.variables:
            self.parameters[name] = type
        text = f"{name}[t]" if name[0] == "a" else name
        return term(type, "{0}", "{0}", np.copy, Term(text, text, lambda names: names[name]))

    def converted(self, type, depth):
        source = self.rng.choice(self.types)
        x = self.below(source, depth)
        if source in INTEGERS or type not in INTEGERS:
            return term(type, "{0}", "{0}", np.copy, x)
        wide = type if np.iinfo(type).bits >= 32 else "int32"
        suffix = {"int32": "int", "uint32": "uint", "int64": "ll", "uint64": "ull"}[wide]
        # What a GPU makes of a NaN depends on the types.
        x = term(
            source,
            "{0} if {0} == {0} else {1}",
            "{0} == {0} ? {0} : {1}",
            lambda x, y: np.where(x == x, x, y),
            x,
            self.constant(source),
        )
        cuda = f"__{IN_C[source]}2{suffix}_rz({{0}})"
        return term(type, f"{wide}({{0}})", cuda, lambda x: saturated(x, wide), x)

    def chosen(self, type, depth):
        compared, relation = self.rng.choice(self.types), self.rng.choice(list(RELATIONS))
        sides = self.below(compared, depth), self.below(compared, depth)
        text = f"{{0}} {relation} {{1}}"
        test = term("bool", text, text, RELATIONS[relation], *sides)
        arms = self.below(type, depth), self.below(type, depth)
        return term(type, "{1} if {0} else {2}", "{0} ? {1} : {2}", np.where, test, *arms)

    def integer(self, type, depth):
        x, y, bits = self.below(type, depth), self.below(type, depth), np.iinfo(type).bits
        # C wraps only unsigned arithmetic.
        plain = f"({INTEGERS['uint64' if bits == 64 else 'uint32']})"

        def masked(mask):
            return term(
                type, "{0} & {1}", "{0} & {1}", np.bitwise_and, y, self.constant(type, mask)
            )

        match self.rng.choice([*WRAPPING, *WRAPPING, *BITWISE, "<<", ">>", "/", "%", "min", "max"]):
            case "min" | "max" as name:
                text = f"{name}({{0}}, {{1}})"
                return term(type, text, text, getattr(np, f"{name}imum"), x, y)
            case "<<":
                return term(
                    type, "{0} << {1}", f"{plain}{{0}} << {{1}}", np.left_shift, x, masked(bits - 1)
                )
            case ">>":
                return term(type, "{0} >> {1}", "{0} >> {1}", np.right_shift, x, masked(bits - 1))
            case "/" | "%" as sign:
                odd = self.constant(type, 1)
                divisor = term(
                    type, "{0} | {1}", "{0} | {1}", np.bitwise_or, masked(2 ** (bits - 1) - 1), odd
                )
                known = self.constant(type, self.rng.choice([2, 3, 4, 7, 10, 32, 100]))
                # C rounds toward zero, and Python down.
                cuda = (
                    "{0} / {1} - ({0} % {1} < 0)"
                    if sign == "/"
                    else "{0} % {1} + ({0} % {1} < 0 ? {1} : 0)"
                )
                python = f"{{0}} {sign.replace('/', '//')} {{1}}"
                function = np.floor_divide if sign == "/" else np.remainder
                return term(type, python, cuda, function, x, self.rng.choice([divisor, known]))
            case sign:
                cuda = f"{plain}{{0}} {sign} {plain}{{1}}"
                return term(type, f"{{0}} {sign} {{1}}", cuda, (WRAPPING | BITWISE)[sign], x, y)

    def real(self, type, depth):
        x = self.below(type, depth)
        match self.rng.choice([*WRAPPING, *WRAPPING, "/", "sqrt", "floor", "ceil", "fabs", "neg"]):
            case "neg":
                return term(type, "-{0}", "-{0}", np.negative, x)
            case "sqrt" | "floor" | "ceil" | "fabs" as name:
                # nvcc gets these wrong for a constant beyond 64 bits.
                x = term(type, "{0} + {1}", "{0} + {1}", np.add, x, self.named(type))
                return term(type, f"math.{name}({{0}})", f"{name}({{0}})", getattr(np, name), x)
            case sign:
                text, function = f"{{0}} {sign} {{1}}", WRAPPING.get(sign, np.divide)
                return term(type, text, text, function, x, self.below(type, depth))

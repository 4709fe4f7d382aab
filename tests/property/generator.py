"""Writes random kernels whose results do not depend on the order of threads.

A thread writes only its own cells, or adds atomically. Barriers come in pairs, with shared memory
written before the first and read between the two, so threads at different barriers do not race.
"""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from property.oracle import defined

BLOCKS = [(32,), (64,), (48,), (96,), (7,), (16, 4), (8, 8), (32, 2), (5, 3, 3), (128,)]
SLOTS, INPUTS = 4, 200
INTEGERS, FLOATS = ["a", "b", "c", "d"], ["x", "y"]
CONSTANTS = [0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 64, 100, -1, -2, -7]
EXTREMES = [2**31 - 1, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63)]

_HEAD = """\
def generated(ints, floats, by_slot, by_thread, reals, totals, lock, n, m):
    tx, ty, lane, bid = cuda.threadIdx.x, cuda.threadIdx.y, cuda.laneid, cuda.blockIdx.x
    t = (cuda.threadIdx.z * cuda.blockDim.y + ty) * cuda.blockDim.x + tx
    g = bid * {threads} + t
    a, b, c, d = int64(t), int64(ints[g % {inputs}]), int64(n), int64(1)
    x, y = floats[t], float32(0.5)
"""
_LOCAL = """\
    own = cuda.local.array(4, int64)
    for i in range(4):
        own[i] = i + t
"""
_SHARED = """\
    board = cuda.shared.array({threads}, int32)
    board[t] = t
    cuda.syncthreads()
    cuda.syncthreads()
"""


@dataclass(frozen=True)
class Case:
    seed: int
    source: str
    grid: int
    block: tuple[int, ...]

    @property
    def function(self):
        return defined(self.source, "generated")

    def arguments(self):
        """The same at each call, in layouts and with scalars that vary the launch facts."""
        rng, threads = np.random.default_rng(self.seed), self.grid * math.prod(self.block)

        def laid_out(array):
            match rng.integers(6):
                case 0:
                    return np.repeat(array, 2, axis=-1)[..., ::2]
                case 1:
                    return array.T[::-1].copy()[::-1].T
            return array

        return (
            laid_out(rng.integers(-3, 12, INPUTS, np.int32)),
            laid_out(rng.normal(size=INPUTS).astype(np.float32)),
            laid_out(np.zeros((SLOTS + len(INTEGERS), threads), np.int64)),
            laid_out(np.zeros((threads, SLOTS), np.int32)),
            laid_out(np.zeros((len(FLOATS), threads), np.float32)),
            np.zeros(9, np.int64),
            np.zeros(1, np.int32),
            np.int32(rng.integers(0, 7)),
            np.int64(rng.choice([-3, 0, 1, 2, 5, 40, 2**31, 2**40, -(2**63)])),
        )


def generate(seed, warp_size=32):
    rng = random.Random(seed)
    block = rng.choice(BLOCKS)
    return Case(seed, _Writer(rng, math.prod(block), warp_size).kernel(), rng.randint(1, 2), block)


class _Writer:
    def __init__(self, rng, threads, warp_size):
        self.rng, self.threads, self.full_mask = rng, threads, hex(2**warp_size - 1)
        self.lines, self.depth, self.counters, self.names = [], 1, [], 0
        self.budget = rng.randint(4, 16)
        # Each kernel has only some features, so that no one of them hides the others' faults.
        shares = {"local": 0.4, "barriers": 0.4, "warps": 0.6, "full_masks": 0.2, "locks": 0.06}
        shares |= {"extremes": 0.3, "faults": 0.1}
        self.features = {name for name, share in shares.items() if rng.random() < share}

    def kernel(self):
        while self.budget > 0:
            self.statement()
        self.store_everything()
        head = _HEAD + _LOCAL * ("local" in self.features) + _SHARED * ("barriers" in self.features)
        return head.format(threads=self.threads, inputs=INPUTS) + "\n".join([*self.lines, ""])

    def pick(self, *choices):
        """A choice may be a function, or a feature's name with a choice that needs it."""
        allowed = [x for x in choices if not isinstance(x, tuple) or x[0] in self.features]
        chosen = self.rng.choice(allowed)
        chosen = chosen[1] if isinstance(chosen, tuple) else chosen
        return chosen() if callable(chosen) else chosen

    # Expressions

    def constant(self):
        extreme = "extremes" in self.features and self.rng.random() < 0.2
        return f"({self.rng.choice(EXTREMES if extreme else CONSTANTS)})"

    def position(self):
        return self.pick("t", "t", "g", "tx", "ty", "lane", "bid", "n", "m", *self.counters * 2)

    def affine(self):
        p, k = self.position, self.constant
        return self.pick(
            p,
            lambda: f"({p()} + {k()})",
            lambda: f"({p()} * {k()} + {p()})",
            lambda: f"({p()} - {p()})",
            lambda: f"({p()} {self.pick('//', '%', '&')} {k()})",
        )

    def integer(self, depth=2):
        if depth == 0:
            return self.pick(self.affine, self.constant, *INTEGERS)

        def e():
            return self.integer(self.rng.randrange(depth))

        operator = self.pick("+", "+", "-", "*", "//", "%", "&", "|", "^")
        cast = self.pick("int32", "uint32", "int8", "uint8", "int16")
        return self.pick(
            e,
            *[lambda: f"({e()} {operator} {e()})"] * 4,
            lambda: f"(int64({e()}) {self.pick('<<', '>>')} ({e()} & 63))",
            lambda: f"{self.pick('min', 'max')}({e()}, {e()})",
            lambda: f"int64({cast}({e()}))",
            lambda: f"int64({self.pick('abs', 'cuda.popc', 'cuda.clz', 'cuda.ffs')}({e()}))",
            lambda: f"int64(uint64({e()}) {self.pick('//', '%')} uint64({e()}))",
            lambda: f"({e()} if {self.condition(depth - 1)} else {e()})",
            lambda: f"ints[{e()} % {INPUTS}]",
            lambda: f"int64({self.real(depth - 1)} * float32(4))",
            ("local", lambda: f"own[{self.local_index()}]"),
            ("warps", lambda: self.warp_operation(e)),
        )

    def local_index(self):
        return self.pick("0", "3", "-1", lambda: f"{self.affine()} & 3")

    def warp_operation(self, e):
        mask = self.pick("cuda.activemask()", ("full_masks", self.full_mask))
        distance = self.pick("1", "2", "16", "n", lambda: f"{e()} & 31")
        mode = self.pick("", "_up", "_down", "_xor")
        call = self.pick(
            "cuda.activemask()",
            lambda: f"warp.{self.pick('any', 'all', 'ballot')}({self.condition(0)})",
            lambda: f"warp.{self.pick('sum', 'min', 'max')}({e()})",
            lambda: f"warp.shuffle{mode}({e()}, {distance})",
            lambda: f"cuda.{self.pick('any', 'all', 'ballot')}_sync({mask}, {self.condition(0)})",
            lambda: f"cuda.shfl{mode}_sync({mask}, int64({e()}), {distance})",
            lambda: f"cuda.match_any_sync({mask}, {e()} & 3)",
        )
        return f"int64({call})"

    def real(self, depth=2):
        if depth == 0:
            return self.pick(*FLOATS, "float32(1.5)", lambda: f"floats[{self.affine()} % {INPUTS}]")

        def e():
            return self.real(self.rng.randrange(depth))

        return self.pick(
            lambda: f"({e()} {self.pick('+', '-', '*', '/')} {e()})",
            lambda: f"({e()} * {e()} + {e()})",
            lambda: f"float32({self.integer(depth - 1)})",
            lambda: f"{self.pick('abs', 'math.sqrt', 'math.floor', '-')}({e()})",
            lambda: f"{self.pick('min', 'max')}({e()}, {e()})",
            ("warps", lambda: f"warp.sum({e()})"),
        )

    def condition(self, depth=1):
        relation = self.pick("<", "<", "<=", ">", ">=", "==", "!=")
        simple = (
            lambda: f"{self.affine()} {relation} {self.pick(self.constant, self.affine)}",
            lambda: f"{self.integer(depth)} {relation} {self.integer(0)}",
            lambda: f"{self.pick('t', 'lane', *INTEGERS)} % {self.rng.randint(2, 5)} == 0",
            lambda: f"{self.pick('n', 'm', 'bid', 'ints[bid]')} {relation} {self.pick(1, 2, 3)}",
            lambda: f"{self.real(0)} {relation} {self.real(0)}",
        )
        if depth and self.rng.random() < 0.3:
            joined = f"({self.condition(0)}) {self.pick('and', 'or')} ({self.condition(0)})"
            return f"{self.pick('', '', 'not ')}({joined})"
        return self.pick(*simple)

    # Statements

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def under(self, head):
        self.line(head)
        self.depth += 1
        yield
        self.depth -= 1

    def statements(self):
        for _ in range(self.rng.randint(1, 3)):
            self.statement()

    def statement(self):
        self.budget -= 1
        simple = [self.assign] * 3 + [self.store, self.guarded_access, self.atomic, self.leave]
        simple += [("barriers", self.exchange)] * 2 + [("locks", self.critical_section)]
        simple += [("warps", lambda: self.line(f"d += {self.warp_operation(self.affine)}"))] * 2
        nested = [self.branch] * 4 + [self.loop] * 4 * (len(self.counters) < 2)
        self.pick(*simple, *(nested if self.budget > 0 and self.depth < 5 else ()))

    def assign(self):
        operator = self.pick("=", "+=", "+=", "^=")
        self.line(
            self.pick(
                *[lambda: f"{self.pick(*INTEGERS)} {operator} {self.integer()}"] * 2,
                lambda: f"{self.pick(*INTEGERS)} += {self.pick(self.constant, self.affine)}",
                lambda: f"{self.pick(*FLOATS)} {self.pick('=', '+=')} {self.real()}",
                ("local", lambda: f"own[{self.local_index()}] {operator} {self.integer(1)}"),
            )
        )

    def store(self):
        slot = self.pick("0", "-1", lambda: f"{self.affine()} & 3", ("faults", self.affine))
        cell = self.pick(f"by_slot[{slot}, g]", f"by_thread[g, {slot}]")
        self.line(f"{cell} {self.pick('=', '+=')} {self.integer(1)}")

    def guarded_access(self):
        index = self.affine()
        with self.under(f"if 0 <= {index} < {self.pick('ints.size', 40, 3)}:"):
            self.line(f"{self.pick(*INTEGERS)} += ints[{index}]")

    def atomic(self):
        kind, first = self.pick(["add", 0], ["max", 4])
        self.line(f"cuda.atomic.{kind}(totals, {first} + ({self.affine()} & 3), {self.integer(1)})")

    def exchange(self):
        self.line(f"board[t] = {self.integer(1)}")
        counted = f"d += cuda.syncthreads_{self.pick('count', 'or')}({self.condition(0)})"
        self.line(self.pick("cuda.syncthreads()", counted))
        self.line(f"{self.pick(*INTEGERS)} += board[{self.affine()} % {self.threads}]")
        self.line("cuda.syncthreads()")

    def critical_section(self):
        with self.under("if t % 11 == 0:"):
            with self.under("while cuda.atomic.cas(lock, 0, 0, 1) != 0:"):
                self.line("pass")
            self.line(f"totals[8] += {self.affine()}")
            self.line("cuda.threadfence()")
            self.line("cuda.atomic.exch(lock, 0, 0)")

    def leave(self):
        with self.under(f"if {self.condition()}:"):
            if self.rng.random() < 0.5:
                self.statement()
            how = self.pick("return", *(["break", "continue"] * 2 if self.counters else []))
            if how == "return":
                self.line("by_slot[0, g] += a + b + c + d")
            self.line(how)

    def branch(self):
        with self.under(f"if {self.condition()}:"):
            self.statements()
        if self.rng.random() < 0.5:
            with self.under("else:"):
                self.statements()

    def loop(self):
        self.names += 1
        name, start, step = f"k{self.names}", self.pick("0", self.affine), self.pick(1, 1, 2, 3, 32)
        passes = self.pick("n", "2", "4", "9", lambda: f"({self.integer(0)} & 3)")
        start = start if "extremes" not in self.features else f"int32({start})"
        form = self.pick("for", "for", "down", "while", "halve", "guard", "stride")
        if form in ("while", "halve"):
            self.line(f"{name} = int64({self.pick(0, 't & 3') if form == 'while' else 16})")
        head, first = {
            "for": (f"for {name} in range({start}, {start} + {passes} * {step}, {step}):", None),
            "down": (f"for {name} in range({passes}, -1, -{step}):", None),
            "stride": (f"for {name} in range(t, {self.pick(100, 'ints.size')}, 40 + n):", None),
            "guard": (f"for {name} in range({passes}):", None),
            "while": (f"while {name} < {passes}:", f"{name} += {step}"),
            "halve": (f"while {name} > 0:", f"{name} //= 2"),
        }[form]
        with self.under(head):
            self.counters.append(name)
            if first:
                self.line(first)
            if form == "guard":
                relation = self.pick("<", "<", "<=", ">")
                with self.under(
                    f"if {name} * {step} + {self.affine()} {relation} {self.affine()}:"
                ):
                    self.statements()
            else:
                self.statements()
            self.counters.pop()
        if self.rng.random() < 0.15:
            with self.under("else:"):
                self.assign()
        if first and self.rng.random() < 0.5:
            self.line(f"c += {name}")

    def store_everything(self):
        for row, name in enumerate(INTEGERS, SLOTS):
            self.line(f"by_slot[{row}, g] += {name}")
        for row, name in enumerate(FLOATS):
            self.line(f"reals[{row}, g] = {name}")
        if "local" in self.features:
            self.line("by_thread[g, 1] += own[0] + own[1] + own[2] + own[3]")

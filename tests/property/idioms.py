"""Writes random kernels, in Python or in CUDA C++, out of the idioms that the passes look for.

A thread owns `ROWS` cells of `x` and of `out`, which some launches make the same array. It may read
all of `table`. Loops may start near the ends of 32 bits, and arrays may be misaligned.
"""

import random
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

ROWS, TABLE, BLOCK, GRID = 24, 96, 40, 2
THREADS = BLOCK * GRID
PARAMETERS = "x, out, table, reals, totals, n, m, d, big"
_C_PARAMETERS = (
    "int* x, int* out, const int* table, float* reals, int* totals, int n, int m, int d, int big"
)


@dataclass(frozen=True)
class Idioms:
    seed: int
    source: str

    @property
    def name(self):
        return f"idioms{self.seed}"

    def arguments(self, launch):
        """The same at each call. The first launch has every fact, and the others lack some."""
        rng = np.random.default_rng([self.seed, launch])

        def array(size, misaligned=False):
            room = np.zeros(4 * size + 1, np.uint8)[misaligned:][: 4 * size].view(np.int32)
            room[:] = rng.integers(-9, 30, size)
            return room

        x = array(ROWS * THREADS, launch and rng.random() < 0.3)
        out = x if launch and rng.random() < 0.6 else array(ROWS * THREADS)
        edges = [2**30 - 3, 2**31 - 20, 2**31 - 4, -(2**31), -5]
        m = rng.choice([-1, 0, 1, 2, 9] if launch else [3, 5, 7, 8, 11, 12])
        d = rng.choice([-2, 0, 1, 3] if launch else [2, 3, 4])
        scalars = THREADS, m, d, rng.choice(edges) if launch else rng.integers(0, 5)
        reals = rng.normal(size=TABLE + THREADS).astype(np.float32)
        return x, out, array(TABLE), reals, np.zeros(16, np.int32), *map(np.int32, scalars)


def generate(seed, language):
    return Idioms(seed, _Writer(random.Random(seed), language == "cuda").kernel(f"idioms{seed}"))


class _Writer:
    def __init__(self, rng, in_c):
        self.rng, self.in_c, self.lines, self.depth, self.names = rng, in_c, [], 1, 0
        self.by_columns, self.has_votes = rng.random() < 0.6, rng.random() < 0.2

    def kernel(self, name):
        position = "blockIdx.x * blockDim.x + threadIdx.x" if self.in_c else "cuda.grid(1)"
        self.declare("g", position)
        self.declare("a", "g", "unsigned")
        self.declare("b", self.cell("x", 0), "unsigned")
        idioms = [getattr(self, name) for name in dir(self) if name.startswith("idiom_")]
        for _ in range(self.rng.randint(1, 2)):
            self.rng.choice(idioms)()
        self.line(f"{self.cell('out', ROWS - 1)} = a")
        self.line(f"{self.cell('out', ROWS - 2)} = b")
        body = "\n".join(self.lines)
        if self.in_c:
            return f'extern "C" __global__ void {name}({_C_PARAMETERS}) {{\n{body}\n}}\n'
        return f"def {name}({PARAMETERS}):\n{body}\n"

    # The two languages

    def pick(self, *choices):
        return self.rng.choice(choices)

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def line(self, text, end=";"):
        if self.in_c:
            text = text.replace(" and ", " && ").replace(" or ", " || ").replace("//", "/") + end
        self.lines.append("    " * self.depth + text)

    def declare(self, name, value, type="int"):
        self.line(f"{type} {name} = {value}" if self.in_c else f"{name} = {value}")
        return name

    @contextmanager
    def under(self, keyword, head=""):
        self.line(
            f"{keyword} ({head}) {{".replace(" ()", "") if self.in_c else f"{keyword} {head}:", ""
        )
        self.depth += 1
        yield
        self.depth -= 1
        if self.in_c:
            self.line("}", "")

    @contextmanager
    def loop(self, stop=None, start=0, step=1):
        """Gives a counter that runs from `start` to below `stop`, which is at most 12."""
        k, stop = (
            self.fresh("k"),
            stop
            or self.pick("m", "m", "m", "5", "12", "(g & 7)", "(m - (g & 1))", "min(m * d, 12)"),
        )
        if self.in_c and self.rng.random() < 0.3:
            self.line("#pragma unroll 1", "")
        if self.rng.random() < 0.12:
            with self.counting(f"{k}_", f"big + {start}", f"big + {stop}", step, "<"):
                self.declare(k, f"{k}_ - big")
                with self.under("if", f"{k} < 0 or {k} > 12"):
                    self.line("break")
                yield k
        else:
            with self.counting(k, start, stop, step, "<"):
                yield k

    def counting(self, k, start, stop, step, relation):
        if self.in_c:
            return self.under("for", f"int {k} = {start}; {k} {relation} {stop}; {k} += {step}")
        return self.under("for", f"{k} in range({start}, {stop}, {step})")

    def array(self, size, type="int"):
        name = self.fresh("v")
        numba = {"int": "int32", "short": "int16", "long long": "int64"}[type]
        self.line(
            f"{type} {name}[{size}]" if self.in_c else f"{name} = cuda.local.array({size}, {numba})"
        )
        return name

    def cell(self, array, row):
        index = f"({row}) * n + g" if self.by_columns else f"g * {ROWS} + ({row})"
        if self.names % 3:
            return f"{array}[{index}]"
        return f"{array}[(unsigned)({index})]" if self.in_c else f"{array}[uint32({index})]"

    def wrapped(self, value):
        return value if self.in_c else f"({value}) & 0xffffffff"

    def work(self, k):
        value = self.pick(self.cell("x", k), self.cell("x", k), f"table[{k}]", k)
        self.line(f"a = {self.wrapped(f'a * 3 + {value}')}")
        if self.rng.random() < 0.3:
            self.line(f"{self.cell('out', k)} = a")
        if self.has_votes:
            self.line("b += __popc(__activemask())" if self.in_c else "b += warp.sum(1)")

    def limit(self):
        return self.pick(
            "d", "m - 1", "m - 2", "0", "1", "3", "(g & 7)", "(g % 5 + d)", "big", "table[3]"
        )

    def test_of(self, k):
        low, high, width = self.limit(), self.limit(), self.pick(0, 1, 2)
        factor, period, bit = self.pick(3, -2, "n", "d"), self.pick(2, 3, 4, "(m + 2)"), width % 2
        return self.pick(
            f"{k} {self.pick('<', '<=', '>', '>=', '==', '!=')} {low}",
            f"{k} {self.pick('<', '<=', '>', '>=', '==', '!=')} {low}",
            f"{k} >= {low} and {k} < {high}",
            f"{k} >= {low} - {width} and {k} <= {low} + 1",
            f"{k} < {low} or {k} > {high}",
            f"abs({k} - {low}) <= {width}",
            f"{k} * {factor} + g {self.pick('<', '>')} {self.pick(20, 'n', 'big')}",
            f"({k} + {self.pick(0, 'g', 'd')}) % {period} == {self.pick(0, 1, 'd')}",
            f"({self.pick('', '20 - ')}{k} & {self.pick(1, 3)}) {self.pick('==', '!=')} {bit}",
        )

    # Idioms

    def idiom_guard(self):
        with self.loop(start=self.pick(0, 0, 1), step=self.pick(1, 1, 2)) as k:
            if self.rng.random() < 0.3:
                with self.under("if", self.test_of(k)):
                    self.line("continue")
                self.work(k)
            else:
                with self.under("if", self.test_of(k)):
                    self.work(k)

    def idiom_special_passes(self):
        first = self.declare(self.fresh("first"), 1)
        with self.loop() as k:
            with self.under(
                "if", self.pick(self.test_of(k), f"{k} == 0", f"{first} != 0", "d > 2")
            ):
                self.line(f"b += {self.cell('x', k)}")
            self.line(f"{first} = 0")
            self.work(k)

    def idiom_lagging(self):
        at = self.declare(self.fresh("at"), self.pick(0, 0, 1, "d"))
        with self.loop() as k:
            self.line(f"a += table[{at} & 63]")
            self.line(f"{at} = ({k} + 1) * {self.pick(3, 'd', 'big')}")
        self.line(f"b += {at}")

    def idiom_wrapping(self):
        start, stop = self.pick((0, "m * d"), ("g", "n * m"), ("big", "big + m * d"))
        k, step = self.fresh("k"), self.pick(3, 64, "d", "n")
        passes = self.declare(self.fresh("passes"), 0)
        self.declare(k, start)
        with self.under("while", f"{k} < {stop}"):
            with self.under("if", f"{passes} * 3 < {self.pick(20, 'm * m')}"):
                self.line(f"a += table[{k} & 63]")
            self.line(f"{k} = {k} + {step}" if self.in_c else f"{k} = int32({k} + {step})")
            self.line(f"{passes} += 1")
            if step == "d" or start == "big":
                with self.under("if", f"{passes} > 20"):
                    self.line("break")

    def idiom_direction(self):
        test = self.pick("(g & 1) == 0", "(b & 2) != 0", "d > 2")
        with self.loop() as k:
            at = self.declare(self.fresh("at"), f"{k} + {self.pick(0, 'd', 'big')}")
            with self.under("if", test):
                self.line(f"{at} = {self.pick('m', 'big', 'g')} - {k} * {self.pick(1, 3, 'd')}")
            self.line(f"a = {self.wrapped(f'a * 3 + table[{at} & 63] + {at} // 4')}")
            if self.has_votes:
                self.work(k)

    def idiom_loaded_start(self):
        start = self.declare(self.fresh("start"), f"table[g & 63] + {self.pick(0, 9)}")
        with self.loop() as k:
            self.line(f"a = {self.wrapped(f'a * 3 + table[{start} + {k}]')}")
            if self.has_votes:
                self.work(k)

    def idiom_window(self):
        radius, size = self.pick(1, 2, 3), self.pick("n", "n - m", "50")
        centre = self.pick("g", "g", "g + big", "g * 2 - d")
        with self.counting(k := self.fresh("k"), -radius, radius + 1, 1, "<"):
            at = self.declare(self.fresh("at"), f"{centre} + {k}")
            form = self.pick("guard", "guard", "clamp", "break")
            if form == "clamp":
                self.line(f"a += table[min(max({at}, 0), {size} - 1)]")
            elif form == "break":
                with self.under("if", f"{at} >= {size}"):
                    self.line("break")
                self.line(f"a += table[{at} & 63]")
            else:
                with self.under("if", f"{at} >= 0 and {at} < {size}"):
                    self.line(f"a += table[{at}]")

    def idiom_short_array(self):
        v, count = self.array(self.pick(8, 12, 12)), self.pick("m", "(g & 7)")
        # A counter that starts near the end of its type may wrap, and leave entries unwritten.
        with self.counting(k := self.fresh("k"), 0, count, 1, "<"):
            self.line(f"{v}[{k}] = {self.cell('x', k)}")
        with self.loop(count) as k:
            at = self.pick(k, f"{count} - 1 - {k}")
            self.line(f"a = {self.wrapped(f'a * 5 + {v}[{at}]')}")

    def filled(self, size, entry, type="int"):
        v = self.array(size, type)
        for place in range(size):
            self.line(f"{v}[{place}] = {entry(place)}")
        return v

    def idiom_table(self):
        size, shift = self.pick(4, 8, 32), self.pick(None, 0, 5)
        type = self.pick("int", "int", "short", "long long")
        v = self.filled(size, lambda n: n * n - 7 if shift is None else f"table[{n + shift}]", type)
        if self.rng.random() < 0.5:
            with self.under("if", self.pick("d > 2", "(g & 1) == 0")):
                self.line(f"{v}[{self.pick(0, 2, size - 1, f'g & {size - 1}')}] = m")
        self.line(f"a += {v}[b & {size - 1}] + {v}[1]")

    def idiom_ring(self):
        size = self.pick(2, 3, 4, 5)
        v, head = self.filled(size, lambda n: n), self.declare(self.fresh("head"), self.pick(0, 1))
        with self.loop() as k:
            at = self.pick(f"{k} % {size}", f"({k} + 1) % {size}", head, head, f"(b & 7) % {size}")
            self.line(f"{v}[{at}] += {self.cell('x', k)}")
            self.line(f"a = {self.wrapped(f'a * 3 + {v}[({at} + 1) % {size}]')}")
            self.line(
                f"{head} = {self.pick(f'({head} + 1) % {size}', f'1 - {head}', f'{head} ^ 1')}"
            )
            if self.rng.random() < 0.3:
                with self.under("if", "(a & 7) == 3"):
                    self.line("break")
            if self.has_votes:
                self.work(k)
        self.line(f"b += {head} + {v}[0]")

    def idiom_swap(self):
        old, new = (self.filled(2, lambda n: f"b + {n}") for _ in range(2))
        if self.in_c:
            old, new = (self.declare(self.fresh("p"), array, "int*") for array in (old, new))
        with self.loop() as k:
            self.line(f"{new}[0] = {old}[1] + {k}")
            self.line(f"{new}[1] = {old}[0] + {old}[1]")
            spare = self.declare(self.fresh("spare"), old, "int*")
            self.line(f"{old} = {new}")
            self.line(f"{new} = {spare}")
        self.line(f"a += {old}[0] - {new}[1]")

    def idiom_insertion(self):
        v, p = self.filled(4, lambda n: self.cell("x", n)), self.declare(self.fresh("p"), 3)
        with self.under("while", f"{p} > 0 and {v}[{p} - 1] > (g & 15)"):
            self.line(f"{v}[{p}] = {v}[{p} - 1]")
            self.line(f"{p} -= 1")
        self.line(f"{v}[{p}] = g")
        self.line(f"a += {v}[0] + {v}[1] * 3 + {v}[2] * 5 + {v}[3] * 7")

    def idiom_accumulator(self):
        cells = [
            self.cell("out", row) for row in self.rng.sample([0, 1, 3, "(m & 3)"], self.pick(1, 2))
        ]
        if self.rng.random() < 0.5:
            self.line(f"{cells[0]} = 0")
        with self.loop(self.pick(None, "3")) as k:
            for cell in cells:
                form = self.pick("plain", "plain", "guarded", "greater")
                if form == "plain":
                    self.line(f"{cell} += {self.cell('x', k)}")
                else:
                    with self.under(
                        "if", f"{self.cell('x', k)} > {cell if form == 'greater' else 5}"
                    ):
                        self.line(f"{cell} += table[{k}] + table[d & 3]")
            if self.rng.random() < 0.2:
                with self.under("if", f"table[{k}] > 25"):
                    self.line("break")

    def idiom_stencil(self):
        source, rows = self.pick("x", "x", "out"), self.rng.sample(range(4), self.pick(1, 2, 3))
        with self.loop(step=self.pick(1, 1, 2)) as k:
            terms = " + ".join(f"{self.cell(source, f'{k} + {row}')} * {row + 2}" for row in rows)
            self.line(f"{self.cell('out', f'{k} + {self.pick(0, 1, 2)}')} = {terms}")
            if self.rng.random() < 0.3:
                self.line(f"a += {self.cell(source, k)}")

    def idiom_divided_counter(self):
        divisor = self.pick("d", "d", "3", "4", "(g & 3)", "(g & 7)", "(d * 2)", "17")
        count = self.pick("m * d", "m * 3", "34", "g & 15")
        with self.counting(
            k := self.fresh("k"), self.pick(0, 0, "g & 3"), f"({count})", self.pick(1, 1, 3), "<"
        ):
            plane = self.pick(
                "", "", f" + {k} {self.pick('//', '%')} ({divisor} * {self.pick('m', 'big')})"
            )
            at = f"({k} // {divisor} * 5 + {k} % {divisor}{plane}) & 63"
            self.line(f"a = {self.wrapped(f'a * 3 + table[{at}]')}")
            if self.has_votes:
                self.work(0)

    def idiom_planes(self):
        plane = f"(d * {self.pick('m', 'big')})"
        with self.counting(k := self.fresh("k"), 0, self.pick("m * d * 2", "34"), 1, "<"):
            at = f"({k} % d + {k} // d * 5 + {k} {self.pick('//', '%')} {plane}) & 63"
            self.line(f"a = {self.wrapped(f'a * 3 + table[{at}]')}")
            if self.has_votes:
                self.work(0)

    def idiom_twins(self):
        count, same = self.pick("m", "4"), self.rng.random() < 0.7
        for keyword, head, array, factor in ("if", "(b & 1) == 0", "x", 3), ("else", "", "out", 5):
            with (
                self.under(keyword, head),
                self.counting(k := self.fresh("k"), 0, count if same else factor, 1, "<"),
            ):
                self.names -= 1
                self.line(f"a = {self.wrapped(f'a * {factor} + {self.cell(array, k)}')}")
                if self.has_votes:
                    self.work(k)
            self.names += keyword == "else"

    def idiom_atomics(self):
        update, first = self.pick(("Add", 0), ("Add", 0), ("Max", 4), ("Or", 8), ("Xor", 12))
        by_warp = "threadIdx.x // 32" if self.in_c else "cuda.threadIdx.x // 32"
        with (
            self.loop(self.pick(None, "3")) as k,
            self.under("if", self.pick("n > 0", f"table[{k}] + g > 30")),
        ):
            at = f"{first} + ({self.pick(0, 'g', by_warp, by_warp, k)} & 3)"
            value = self.pick(1, self.cell("x", k))
            call = update.lower() + "_" * (update == "Or")
            self.line(
                f"atomic{update}(&totals[{at}], {value})"
                if self.in_c
                else f"cuda.atomic.{call}(totals, {at}, {value})"
            )

    def idiom_search(self):
        low, high = self.declare(self.fresh("low"), 0), self.declare(self.fresh("high"), "n + m")
        hits = self.declare(self.fresh("hits"), self.pick(0, "big"))
        with self.under("while", f"{low} < {high}"):
            middle = self.declare(self.fresh("middle"), f"({low} + {high}) // 2")
            with self.under("if", f"table[{middle}] < (g & 31)"):
                self.line(f"{low} = {middle} + 1")
                self.line(f"{hits} += 1")
            with self.under("else"):
                self.line(f"{high} = {middle}")
        self.line(f"a += {low} + {hits} // 4")

    def idiom_doubles(self):
        top = self.declare(self.fresh("top"), self.pick("0.0", "0.5", "0.1", "-1e30"), "double")
        with self.loop() as k:
            value = f"reals[{k} + (g & 63)]"
            with self.under("if", f"{value} > {self.pick(top, top, 0.1)}"):
                self.line(
                    f"{top} = {self.pick(value, value, f'{value} / 4.0', f'{top} + {value}')}"
                )
        other = self.pick("2.0", "0.3", "reals[1]")
        self.line(f"reals[{TABLE} + g] = {top} {self.pick('*', '+', '/')} {other}")

    def idiom_invariant_work(self):
        with self.loop() as k:
            part = self.declare(self.fresh("part"), 0)
            with (
                self.under("if", self.pick("(g & 3) == 1", "d > 0")),
                self.loop("(d & 3)") as inner,
            ):
                self.line(f"{part} += {self.pick(f'table[{inner}]', self.cell('x', inner))}")
            self.line(f"{self.cell('out', k)} += {part} + table[m + 1]")

"""Writes random kernels of the kind that hot code speculates on: guards, windows and flat indices.

A thread writes only its own cells, or adds atomically. Sizes are scalars apart from the arrays'
shapes, so a launch may run past an array's end.
"""

import random
from dataclasses import dataclass

import numpy as np
from property.generator import Case

BLOCKS = [(64,), (32,), (40,), (128,), (16, 8), (8, 8), (32, 2), (4, 16)]
TABLE, FIELDS = 700, 3
VOTE = "a += warp.sum(a & 3)"

_HEAD = """\
def generated(table, image, starts, flat, fields, plane, totals, own, other, n, w, h, r):
    tx, ty, bx = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.x
    t = ty * cuda.blockDim.x + tx
    i = (cuda.blockIdx.y * cuda.gridDim.x + bx) * {threads} + t
    x, y = cuda.grid(2)
    a = int64(t)
"""


@dataclass(frozen=True)
class IndexingCase(Case):
    def arguments(self, launch=0):
        """Launches after the first have other sizes, for which its guesses may be wrong."""
        rng = np.random.default_rng([self.seed, launch])
        threads = int(np.prod(self.grid) * np.prod(self.block))
        columns, rows = (g * b for g, b in zip(self.grid, (*self.block, 1), strict=False))
        w, h = rng.choice([13, 24, 45, 64, 100]), rng.choice([9, 30, 70])
        shortfall = rng.choice([0, 0, 0, 0, 1]) if launch else 0
        shape = threads + 1, rng.choice([8, 9, 19, 21, 40])
        own = rng.integers(0, 99, shape, ("i4", "i8", "i4", "u1", "i2")[self.seed % 5])
        other = (own * 7).astype(own.dtype if self.seed % 3 else np.int32)
        other = own if other.dtype == own.dtype and rng.random() < 0.2 else other
        return (
            rng.integers(-5, 60, TABLE - shortfall * 300, np.int32),
            rng.integers(0, 256, (h - shortfall, w), np.uint8),
            np.sort(rng.integers(-2, TABLE // 2, threads + 1)).astype(np.int32),
            np.zeros(threads, np.int64),
            np.zeros((threads, FIELDS), ("i4", "u1", "f8")[self.seed % 3]),
            np.zeros((columns, rows), np.int32),
            np.zeros(1500, np.int32),
            own,
            other,
            np.int32(rng.choice([threads, threads - 3, threads // 2 + 1, 200])),
            np.int32(w),
            np.int32(h),
            np.int32(rng.choice([1, 2, 3, 0])),
        )


def generate(seed):
    rng = random.Random(seed)
    block = rng.choice(BLOCKS)
    grid = (rng.randint(3, 9), 1) if len(block) == 1 else (rng.randint(2, 4), rng.randint(2, 3))
    threads = int(np.prod(block))
    writer = _Writer(rng, threads)
    lines = [line for _ in range(rng.randint(1, 3)) for line in writer.statement()]
    body = "".join(f"    {line}\n" for line in [*writer.opening(), *lines, *writer.closing()])
    return IndexingCase(seed, _HEAD.format(threads=threads) + body, grid, block)


def _under(head, *lines):
    return [head, *(f"    {line}" for line in lines)]


class _Writer:
    def __init__(self, rng, threads):
        self.pick, self.threads = lambda *choices: rng.choice(choices), threads
        self.has_barriers = False

    def opening(self):
        guard = self.pick("i >= n", "x >= w or y >= h", "i == 0", None)
        return _under(f"if {guard}:", "return") if guard and not self.has_barriers else []

    def closing(self):
        return self.pick(
            ["flat[i] = a"],
            [f"fields[i, {field}] = a + {field}" for field in range(FIELDS)],
            _under("if a & 1:", "fields[i, 1] = a"),
            _under(
                "if a % (t + (a << 33)) != 3:", *(f"fields[i, {x}] = a >> {x}" for x in (2, 0, 1))
            ),
            ["plane[x, y] += a"],
            [f"cuda.atomic.{self.pick('add', 'max', 'xor')}(totals, (a * 41) % 1500, int32(a))"],
        )

    def index(self):
        pick = self.pick
        plain = pick(
            "i", "t", "x", "i * 2", "i * 3", "t ^ 5", "t ^ 32", "i | 1", "i & -4", "i >> 3"
        )
        plain = pick(plain, plain, "y * w + x", "n - i", "x * h + y", "i // 7", "i % 48")
        shifted = f"({plain}) + {pick('0', '1', '-1', '-40', 'r', '-r')}"
        wrapping = f"int32({shifted} + 2147483600) - 2147483600"
        return pick(shifted, shifted, f"int32({shifted})", f"int64(uint32({shifted}))", wrapping)

    def statement(self):
        kinds = self.read, self.read, self.window, self.flat, self.strided, self.ragged, self.rounds
        return self.pick(*kinds, self.row, self.record)()

    def cells(self, places):
        """A few accesses to the thread's own rows, which may be one row."""
        lines = []
        for _ in range(self.pick(1, 2, 3)):
            source, target = (f"{self.pick('own', 'other')}[i, {places()}]" for _ in range(2))
            lines += self.pick(
                [f"a = (a * 3 + {source}) & 0xFFFF"],
                [f"{target} = a"],
                [f"{target} += {source}"],
                _under("if a & 2:", f"{target} = a"),
            )
        return lines + self.pick(*[[]] * 5, [VOTE])

    def row(self):
        count = self.pick("own.shape[1] - 1", "own.shape[1] - 1", "r + 4", "w // 6", "t & 7")
        places = ["k"] * 4 + ["k + 1", f"({count}) - k"]
        loop = _under(f"for k in range({count}):", *self.cells(lambda: self.pick(*places)))
        return self.pick(loop, loop, _under("if t % 40 < 37:", *loop, self.pick(VOTE, "pass")))

    def record(self):
        first, start = self.pick(0, 1, 3), self.pick("starts[i] & 255", "t * 5", "a & 255")
        order = self.pick((0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2, 4))
        body = self.cells(lambda: self.pick("K", "K", "K", "K + 1"))
        return self.pick(
            [line.replace("K", str(first + k)) for k in order for line in body],
            [f"j = {start}", *(f"a = a * 2 + table[j + {k}]" for k in order)],
        )

    def read(self):
        index = self.index()
        return self.pick(
            _under(f"if 0 <= {index} < {TABLE}:", f"a += table[{index}]"),
            _under(f"if {index} < 350:", f"a += table[max({index}, -9)]"),
            [f"a += table[min(max({index}, 0), {TABLE - 1})]"],
            [f"a += table[table[({index}) % 300]]"],
            [f"a += table[int(({index}) * {self.pick(0.3, -0.7, 3e7, 1e18)}) % 500]"],
            [f"a += int(float32(a) * 0.6) + int(table[t] * {self.pick(0.5, 2e7, 1e19)})"],
            _under("if x < h and y < w:", "a += image[x, y]"),
        )

    def window(self):
        reach = self.pick("1", "r")
        access = self.pick(
            _under("if 0 <= y + dy < h and 0 <= x + dx < w:", "a += image[y + dy, x + dx]"),
            ["a += image[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)]"],
            _under("if y + dy < h and x + dx < w:", "a += image[y + dy, x + dx]"),
        )
        across = _under(f"for dx in range(-{reach}, {reach} + 1):", *access)
        return _under("for dy in range(-1, 1):", *across)

    def flat(self):
        column = self.pick("i % w", "i % w // 2", "i % w - 1")
        return _under("if i // w < h:", f"a += image[i // w, {column}] + i % w")

    def strided(self):
        start, step = self.pick(("i", "cuda.gridsize(1)"), ("t", self.threads), ("t & 31", 32))
        end = self.pick("n", "600", "w * 5")
        work = f"a += table[k % {TABLE}]" if end == "n" else "a += table[k]"
        return self.pick(
            _under(f"for k in range({start}, {end}, {step}):", work),
            [f"k = int32({start})", *_under(f"while k < {end}:", work, f"k = int32(k + {step})")],
            [
                f"k = int32({start})",
                *_under(
                    "while True:",
                    *_under("if k < 600:", "a += table[k]"),
                    f"k = int32(k + {step} + r)",
                    *_under(f"if k >= {end}:", "break"),
                ),
            ],
        )

    def ragged(self):
        row = self.pick("i", "i // 32")
        return _under(
            f"for j in range(starts[{row}], starts[{row} + 1] + r):", "a += table[table[j]]"
        )

    def rounds(self):
        if self.has_barriers:
            return self.read()
        self.has_barriers = True
        other, guard = self.pick(("t - d", "t >= d"), ("t ^ d", "True"), ("2 * t + 1", "t < d"))
        return [
            "board = cuda.shared.array(160, int32)",
            "board[t] = a",
            "d = 1",
            *_under(
                f"while d < {self.pick('8', '8', 'r + 1')}:",
                "cuda.syncthreads()",
                *_under(f"if {guard}:", f"a += board[{other}]"),
                "cuda.syncthreads()",
                "board[t] = a",
                "d *= 2",
            ),
        ]

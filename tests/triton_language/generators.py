"""Random Triton kernels. Their numbers are whole, so any order of summation gives one answer."""

import random
from contextlib import contextmanager

import numpy as np

ROOM = 1 << 13
"""The elements that each program has of `data` and of `out`."""


class Lines:
    def __init__(self, heading):
        self.lines, self.depth = [heading], 1

    def add(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    @contextmanager
    def block(self, heading):
        self.add(heading)
        self.depth += 1
        yield
        self.depth -= 1

    def __str__(self):
        return "\n".join(self.lines) + "\n"


class Mixture:
    """Three tiles of one shape go through every kind of op, and in and out of memory."""

    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        self.shape = self.rows, self.columns = pick.choices([1, 2, 4, 8, 16, 32, 64], k=2)
        self.code = code = Lines("def kernel(data, out, n, m):")
        code.add(f"data += tl.program_id(0) * {ROOM}", f"out += tl.program_id(0) * {ROOM}")
        code.add(f"r = tl.arange(0, {self.rows})[:, None]")
        code.add(f"c = tl.arange(0, {self.columns})[None, :]")
        code.add(f"walk = data + r * {self.columns} + c", "k = n - m")
        code.add(*(f"{name} = {self.load()}" for name in "xyz"))
        self.statements(7, depth=2)
        code.add(f"tl.store(out + r * {self.columns} + c, x + 3 * y + 5 * z + tl.load(walk))")
        self.source, self.grid = str(code), (2,)
        self.numbers = pick.randrange(2, 70), pick.randrange(2, 5)

    def arguments(self):
        data = np.random.default_rng(0).integers(-99, 99, 2 * ROOM, np.int32)
        return data, np.zeros_like(data), *self.numbers

    def tile(self):
        return self.random.choice("xyz")

    def one_to_one(self):
        return self.random.choice([f"r * {self.columns} + c", f"c * {self.rows} + r", "r * 65 + c"])

    def mask(self):
        return self.random.choice(["c < n", "(r < n) & (c >= m)", f"{self.tile()} > 0", "r != m"])

    def load(self):
        others = ["r * n + (c + m) % n", "r + 2 * c", "r * 3 + c // m", "(r * 7 + c * c) & 255"]
        offsets = self.random.choice([self.one_to_one(), self.one_to_one(), *others])
        masked = self.random.choice(["", ", c < n, 7", ", (r < n) & (c >= m), -1"])
        return f"tl.load(data + ({offsets}){masked})"

    def expression(self):
        pick, a, b, shape = self.random, self.tile(), self.tile(), tuple(self.shape)
        axis, depth = pick.randrange(2), pick.choice([1, 4, 16])
        span = f"tl.arange(0, {depth})"
        left = f"tl.sum({a} & 3, 1, keep_dims=True) + {span}[None, :]"
        right = f"tl.sum({b} & 3, 0, keep_dims=True) + {span}[:, None]"
        factors = ", ".join(f"tl.cast({x}, tl.float32)" for x in (left, right, f"{a} & 15"))
        choices = [
            f"{a} {pick.choice('+-*^')} {b}",
            f"({a} & 255) // m + ({b} >> 1)",
            f"tl.where({self.mask()}, {a}, {b} + r)",
            f"{a} + tl.sum({b}, {axis}, keep_dims=True)",
            f"{a} - tl.max({b}, {axis}){['[None, :]', '[:, None]'][axis]}",
            f"{a} ^ tl.sum({b})",
            f"tl.cumsum({a}, {axis}, reverse={pick.random() < 0.5})",
            f"tl.reshape(tl.trans({a}), {shape}) + {b}",
            f"tl.split(tl.reshape(tl.trans(tl.join({a}, {b}), (2, 0, 1)), {(*shape, 2)}))[{axis}]",
            f"tl.gather({a}, {b} & {shape[axis] - 1}, {axis})",
            f"tl.load(data + ({a} & 1023))",
            f"{a} + {self.load()}",
            f"{a} + tl.load(walk)",
            f"tl.cast(tl.dot({factors}), tl.int32)",
        ]
        return pick.choice(choices)

    def statements(self, count, depth):
        pick, code = self.random, self.code
        for _ in range(count):
            match pick.randrange(11 if depth else 8):
                case 0:
                    mask = pick.choice(["", f", {self.mask()}"])
                    code.add(f"tl.store(data + ({self.one_to_one()}), {self.tile()}{mask})")
                case 1:
                    code.add(pick.choice(["x, y, z = y, z, x", "walk += m", "k += tl.max(x) & 3"]))
                case 8:
                    with code.block(
                        f"for _ in range({pick.choice(['m', '3', 'm, 9, 2', 'n, m'])}):"
                    ):
                        self.statements(3, depth - 1)
                case 9:
                    with code.block(f"if {pick.choice(['k & 1', 'tl.sum(y) > 0', 'n > 20'])}:"):
                        self.statements(2, depth - 1)
                    with code.block("else:"):
                        self.statements(1, depth - 1)
                case 10:
                    code.add(f"i{depth} = tl.max(z) & 3")
                    with code.block(f"while i{depth} * i{depth} > 0:"):
                        self.statements(2, depth - 1)
                        code.add(f"i{depth} -= 1")
                case _:
                    code.add(f"{self.tile()} = {self.expression()}")


class Routed:
    """Products whose weights depend on a route, in many spellings, some of which defeat a pass."""

    SIZE = 16

    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        self.code = code = Lines("def kernel(x, w, route, out, more, K):")
        self.sums = "gu"[: pick.choice([1, 2, 2])]
        self.ragged, self.carried = pick.random() < 0.5, pick.random() < 0.5
        self.mask = pick.choice(["[:, None]", "[:, None]", "[None, :]"])
        self.in_place, self.experts = pick.random() < 0.15, pick.choice([2, 2, 3])
        self.inside_sum, self.coupled = pick.random() < 0.3, pick.random() < 0.1
        code.add("span = tl.arange(0, 16)", "rows = tl.program_id(0) * 16 + span")
        code.add("left = x + rows[:, None] * 64 + span[None, :]")
        code.add("right = span[:, None] * 16 + span[None, :]")
        code.add(*(f"{name} = tl.zeros((16, 16), tl.float32)" for name in self.sums))
        arms = {"tl.max(chosen) == 0": 0, "tl.sum(tl.cast(chosen == 1, tl.int32)) == 16": 1}
        arms = dict(pick.sample(list(arms.items()), pick.choice([0, 1, 2, 2])))
        if pick.random() < 0.5:
            code.add("chosen = tl.load(route + rows)")
            for expert in self.branches(arms):
                with self.loop():
                    self.step(expert)
        else:
            with self.loop():
                code.add("chosen = tl.load(route + rows)")
                for expert in self.branches(arms):
                    self.step(expert)
        self.epilogue()
        self.source, self.grid = str(code), (4,)
        self.depth = pick.choice([0, 5, 37, 48]) if self.ragged else 48

    def arguments(self):
        numbers = np.random.default_rng(0)
        x, out, more = numbers.integers(-2, 3, (3, 64, 64)).astype(np.float32)
        w = numbers.integers(-2, 3, (6, 64, 16)).astype(np.float32)
        w[1, 3, 4] = np.inf
        route = np.concatenate([[0] * 16, [1] * 16, numbers.integers(0, self.experts, 32)])
        return x, w, route.astype(np.int32), x if self.in_place else out, more, self.depth

    def branches(self, arms):
        for number, (test, expert) in enumerate(arms.items()):
            with self.code.block(f"{'elif' if number else 'if'} {test}:"):
                yield expert
        if arms:
            with self.code.block("else:"):
                yield None
        else:
            yield None

    @contextmanager
    def loop(self):
        with self.code.block("for k in range(0, K, 16):"):
            mask = ", (k + span < K)[None, :], 0.0" if self.ragged else ""
            self.code.add(f"a = tl.load(left{'' if self.carried else ' + k'}{mask})")
            yield
            self.code.add(*["left += 16", "right += 256"] * self.carried)

    def step(self, expert):
        def product(expert, slot, start=""):
            at = f"w + {(2 * slot + expert if expert < 2 else 4 + slot) * 1024} + right"
            mask = ", (span < K - k)[:, None], 0.0" if self.ragged else ""
            return f"tl.dot(a, tl.load({at}{'' if self.carried else ' + k * 16'}{mask}){start})"

        for slot, name in enumerate(self.sums):
            if expert is not None:
                self.code.add(f"{name} = {product(expert, slot, f', {name}')}")
                continue
            start = f", {name}" * self.inside_sum
            choice = product(0, slot, start)
            for other in range(1, self.experts):
                mask = f"(chosen == {other}){self.mask}"
                choice = f"tl.where({mask}, {product(other, slot, start)}, {choice})"
            self.code.add(f"{name} {'=' if self.inside_sum else '+='} {choice}")
            self.code.add(*[f"{name} = tl.trans({name})"] * self.coupled)

    def epilogue(self):
        pick, last = self.random, self.sums[-1]
        self.code.add("at = rows[:, None] * 64 + span[None, :]")
        mask = pick.choice(["", ", rows[:, None] < 60"])
        result = pick.choice(
            [f"g * 2 - {last}"] * 4
            + [f"g + tl.load({pick.choice(['out', 'more'])} + at)", "g + tl.trans(g)"]
        )
        if pick.random() < 0.3:
            second = pick.choice(["more + at", "out + at + 8"])
            self.code.add(f"tl.store(out + at, g{mask})", f"tl.store({second}, {last} + 1)")
        else:
            self.code.add(f"tl.store(out + at, {result}{mask})")

"""Random C++ control flow: each `__activemask()` sees the lanes that the source brings to it."""

import random

import numpy as np
import pytest
from property.oracle import seeds

import lanewise

KERNELS = 6
LANES = np.arange(32, dtype=np.uint32)
NOBODY = np.zeros(32, bool)
PASSES = 3


class Program:
    """Builds each statement twice: as C++, and as a function from the lanes that enter it to those
    that go on after it."""

    def __init__(self, seed):
        self.rng, self.name, self.functions = random.Random(seed), f"k{seed}", []
        self.state = LANES * 2654435761
        self.escaped = {}
        text, self.run = self.block(0, ["return"])
        self.source = "".join(self.functions) + (
            f'extern "C" __global__ void {self.name}(unsigned* out) {{\n'
            f"unsigned& h = out[threadIdx.x];\n{text}}}\n"
        )

    def note(self):
        def run(lanes):
            mask = (lanes.astype(np.uint32) << LANES).sum(dtype=np.uint32)
            self.state = np.where(lanes, self.state * 31 + mask + LANES, self.state)
            return lanes

        return "h = h * 31 + __activemask() + threadIdx.x;\n", run

    def test(self):
        first, second, kind = (
            *self.rng.sample(range(4, 28), 2),
            self.rng.choice(["", "", "&&", "||"]),
        )

        def holds():
            a, b = (self.state >> bit & 1 == 1 for bit in (first, second))
            return a & b if kind == "&&" else a | b if kind else a

        return f"(h >> {first} & 1)" + f" {kind} (h >> {second} & 1)" * bool(kind), holds

    def block(self, depth, ways_out, may_leave=False):
        kinds = [self.branch, self.branch, self.loop, self.loop, self.call, self.switch] * (
            depth < 3
        )
        parts = [
            self.rng.choice(kinds)(depth + 1, ways_out)
            if kinds and self.rng.random() < 0.6
            else self.note()
            for _ in range(self.rng.randint(1, 2 if depth else 3))
        ]
        if may_leave and self.rng.random() < 0.5:
            parts[self.rng.randint(0, 2) :] = [self.leave(self.rng.choice(ways_out))]
        elif not depth:
            parts.append(self.note())

        def run(lanes):
            for _, part in parts:
                lanes = part(lanes)
            return lanes

        return "".join(text for text, _ in parts), run

    def leave(self, way):
        def run(lanes):
            self.escaped[way] = self.escaped.get(way, NOBODY) | lanes
            return NOBODY

        return f"{way};\n", run

    def catching(self, way, body, lanes):
        """Lanes that leave the body in that way rejoin the others after it."""
        outer = self.escaped.pop(way, NOBODY)
        after = body(lanes) | self.escaped.get(way, NOBODY)
        self.escaped[way] = outer
        return after

    def branch(self, depth, ways_out):
        (test, holds), (text, then) = self.test(), self.block(depth, ways_out, may_leave=True)
        other, otherwise = (
            self.block(depth, ways_out) if self.rng.random() < 0.4 else ("", lambda x: x)
        )

        def run(lanes):
            taken = holds()
            return then(lanes & taken) | otherwise(lanes & ~taken)

        return f"if ({test}) {{\n{text}}}" + f" else {{\n{other}}}" * bool(other) + "\n", run

    def switch(self, depth, ways_out):
        bit, cases = (
            self.rng.randrange(4, 28),
            [self.block(depth, ways_out, True) for _ in range(3)],
        )
        labels = "case 0", "case 1", "default"
        text = "".join(
            f"{x}: {{\n{case[0]}}} break;\n" for x, case in zip(labels, cases, strict=True)
        )

        def run(lanes):
            chosen = (self.state >> bit) % 3
            return np.any([body(lanes & (chosen == n)) for n, (_, body) in enumerate(cases)], 0)

        return f"switch ((h >> {bit}) % 3) {{\n{text}}}\n", lambda x: self.catching("break", run, x)

    def loop(self, depth, ways_out):
        text, body = self.block(depth, ["return", "break", "break", "continue"])
        i, (test, holds), form = f"i{depth}", self.test(), self.rng.randrange(6)
        noting, note = self.note()
        leave = f"if ({i}++ == {PASSES} || {test}) {{ {noting}break; }}\n"
        spellings = [
            f"for (int {i} = 0; {i} < {PASSES}; ++{i}) {{\n{text}}}",
            f"for (int {i} = 0; {i} < {PASSES} && ({test}); ++{i}) {{\n{text}}}",
            f"{{ int {i} = 0; do {{\n{text}}} while (++{i} < {PASSES} && ({test})); }}",
            f"{{ int {i} = 0; while (true) {{ if ({i}++ == {PASSES}) break;\n{text}}} }}",
            f"for (int {i} = 0;;) {{ {leave}{text}}}",
            f"{{ int {i} = 0; do {{ {leave}{text}}} while (1); }}",
        ]

        def passes(lanes):
            done = NOBODY
            for number in range(PASSES):
                if form == 1 or (form == 2 and number):
                    done, lanes = done | lanes & ~holds(), lanes & holds()
                elif form > 3:
                    leaving = lanes & holds()
                    done, lanes = done | note(leaving), lanes & ~leaving
                lanes = self.catching("continue", body, lanes)
            return done | (note(lanes) if form > 3 else lanes)

        return spellings[form] + "\n", lambda lanes: self.catching("break", passes, lanes)

    def call(self, depth, ways_out):
        text, body = self.block(depth, ["return"])
        name, how = f"{self.name}_{len(self.functions)}", self.rng.choice(["", "__forceinline__"])
        self.functions.append(f"__device__ {how} void {name}(unsigned& h) {{\n{text}}}\n")
        return f"{name}(h);\n", lambda lanes: self.catching("return", body, lanes)


@pytest.mark.parametrize("seed", seeds(1))
def test_lanes_follow_the_source(seed):
    programs = [Program(seed * KERNELS + n) for n in range(KERNELS)]
    module = lanewise.load(source="".join(program.source for program in programs))
    for program in programs:
        out = program.state.copy()
        module[program.name][1, 32](out)
        program.run(~NOBODY)
        assert (out == program.state).all(), program.source

"""Random loops over random index formulas give the same through PTX as directly on the CPU."""

import random

import numpy as np
import pytest
from gpu.support import aligned
from property.oracle import seeds

import lanewise

KERNELS_PER_SEED = 4
MIDDLE = 1 << 14
"""Every formula stays this close to zero, though its parts wrap."""


def formula(rng, counters):
    factors = ["t", "p", "q", "2", "3", "4", "-1"]
    terms = [f"{rng.choice(factors)} * {rng.choice(factors[1:])} * {x}" for x in counters]
    terms += [f"{rng.choice(factors)} * t", str(rng.randint(-5, 5)), f"{counters[-1]} / p"]
    terms = [term for term in terms if rng.random() < 0.7] or ["0"]
    total = " + ".join(terms)
    return rng.choice(
        [
            f"{MIDDLE} + {total}",
            f"{MIDDLE} + (long long)({total})",
            f"(unsigned)({total}) + {MIDDLE}u",
            f"(int)(big + ({total}) + far)",
        ]
    )


def block(rng, counters):
    lines = []
    for _ in range(rng.randint(1, 3)):
        choice, name = rng.random(), f"k{len(counters)}"
        index = formula(rng, counters or ["t"])
        if choice < (0.9, 0.3, 0)[len(counters)]:
            first, end = rng.choice(["0", "t", "1"]), rng.choice(["n", "n", "t", "4", "9"])
            head = f"for (int {name} = {first}; {name} < {end}; {name} += {rng.choice('112p')})"
            lines.append(f"{head} {{\n{block(rng, [*counters, name])}}}")
        elif choice < 0.55:
            lines += [f"s = 3 * s + x[{index} + {n}];" for n in range(rng.choice([1, 1, 2, 4]))]
        elif choice < 0.7:
            lines.append(f"if (s & {rng.choice([1, 6])}) s += x[{index}];")
        elif choice < 0.8 and counters:
            lines.append("if (s % 13 == 0) break;")
        else:
            lines.append(f"s ^= mine[({index}) - {MIDDLE} & 63]++;")
    return "".join(f"{line}\n" for line in lines)


def source(seed):
    rng = random.Random(seed)
    return "".join(
        f"__global__ void k{number}(const unsigned* x, unsigned* y, int n, int p, int q,\n"
        "unsigned big, unsigned far) { int t = threadIdx.x; unsigned s = 1, *mine = y + 64 * t;\n"
        f"{block(rng, [])}mine[0] += s; }}\n"
        for number in range(KERNELS_PER_SEED)
    )


@pytest.mark.parametrize("seed", seeds(quick=1))
def test_chosen_addresses_reach_what_the_source_does(seed, run):
    module, rng = lanewise.load(source=source(seed)), np.random.default_rng(seed)
    x = aligned(rng.integers(0, 2**32, 2 * MIDDLE, np.uint32), offset=4 * (seed % 2))
    big = 2**31 - 7
    for name in module:
        scalars = *map(int, rng.integers([0, 1, -4], [14, 5, 5])), big, (MIDDLE - big) % 2**32
        wanted, actual = (aligned(np.zeros(8 * 64, np.uint32)) for _ in range(2))
        with lanewise.options(device="cpu"):
            module[name][1, 8](x, wanted, *scalars)
        run(module[name][1, 8], x, actual, *scalars)
        np.testing.assert_array_equal(actual, wanted, f"{name} with {scalars}, of\n{source(seed)}")

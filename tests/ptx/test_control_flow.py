"""Random control-flow graphs, irreducible ones too, against a walk of the same graph in Python."""

import random

import numpy as np
import pytest
from property.oracle import seeds
from ptx.support import kernel

from lanewise.ir.verifier import verify
from lanewise.runtime.arguments import type_of
from lanewise.runtime.variants import Setting

FUEL, THREADS = 40, 48


def random_graph(rng):
    """Each block mixes one register into another, perhaps under a guard, and says where to go."""
    count = rng.randint(2, 12)

    def target(block):
        return rng.randint(block + 1, count) if rng.random() < 0.7 else rng.randrange(count)

    return [
        (
            *rng.choices(range(3), k=2),
            rng.random() < 0.3,
            [target(block) for _ in range(rng.choice([1, 2, 2, 2, 4]))],
        )
        for block in range(count)
    ]


def as_ptx(graph):
    lines = [".reg .b32 r<3>, fuel, way; .reg .pred p; mad.wide.u32 out, t, 16, out;"]
    lines.append(f"mov.b32 r0, t; mov.b32 r1, 1; mov.b32 r2, 2; mov.b32 fuel, {FUEL};")
    for block, (to, source, guarded, targets) in enumerate(graph):
        lines.append(f"B{block}: and.b32 way, r{source}, 1; setp.eq.b32 p, way, 1;")
        lines.append(f"{'@!p' * guarded} mad.lo.u32 r{to}, r{source}, {2 * block + 37}, t;")
        if min(targets) <= block:
            lines.append(
                "sub.s32 fuel, fuel, 1; setp.eq.s32 p, fuel, 0; "
                "@p st.global.b32 [out+12], r0; @p ret;"
            )
        lines.append(f"shr.u32 way, r{to}, 2; and.b32 way, way, {len(targets) - 1};")
        if len(targets) == 4:
            lines.append(f"T{block}: .branchtargets {', '.join(f'B{x}' for x in targets)};")
            lines.append(f"brx.idx way, T{block};")
        else:
            lines.append(f"setp.eq.b32 p, way, 1; @p bra B{targets[-1]}; bra.uni B{targets[0]};")
    lines.append(f"B{len(graph)}: st.global.v4.b32 [out], {{r0, r1, r2, fuel}};")
    return "\n".join(lines)


def walked(graph, t):
    r, fuel, block = [t, 1, 2], FUEL, 0
    while block < len(graph):
        to, source, guarded, targets = graph[block]
        if not (guarded and r[source] % 2):
            r[to] = (r[source] * (2 * block + 37) + t) % 2**32
        fuel -= min(targets) <= block
        if not fuel:
            return [0, 0, 0, r[0]]
        block = targets[(r[to] >> 2) % len(targets)]
    return [*r, fuel]


@pytest.mark.parametrize("seed", seeds(30))
def test_any_graph_keeps_its_meaning(seed):
    graph, out = random_graph(random.Random(seed)), np.zeros((THREADS, 4), np.uint32)
    made = kernel(as_ptx(graph), "out")
    verify(made.translate([type_of(out)], Setting((THREADS, 1, 1), (1, 1, 1), 32, False, "cpu")))
    made[1, THREADS](out)
    assert out.tolist() == [walked(graph, t) for t in range(THREADS)]


def test_an_inner_scope_shadows_registers_and_labels():
    body = """.reg .b32 r; mov.b32 r, 1;
        { .reg .b32 r; mov.b32 r, 2; bra SKIP; trap; SKIP: st.global.b32 [x], r; }
        { bra SKIP; trap; SKIP: st.global.b32 [x+4], r; }"""
    x = np.zeros(2, np.int32)
    kernel(body, "x")[1, 1](x)
    assert x.tolist() == [2, 1]


def test_exit_within_a_function_ends_the_thread():
    leave = ".func leave(.reg .b32 n) { .reg .pred p; setp.gt.u32 p, n, 1; @p exit; ret; }\n"
    x = np.zeros(4, np.int32)
    kernel("call leave, (t); mad.wide.u32 x, t, 4, x; st.global.b32 [x], 7;", "x", before=leave)[
        1, 4
    ](x)
    assert x.tolist() == [7, 7, 0, 0]


def test_hundreds_of_early_exits_do_not_nest():
    steps = (f"setp.eq.u32 p, t, {n}; @p bra END; st.global.b32 [x], {n + 1};" for n in range(150))
    x = np.zeros(192, np.int32)
    kernel(f".reg .pred p; mad.wide.u32 x, t, 4, x; {' '.join(steps)} END:", "x")[1, 192](x)
    assert (x == np.minimum(np.arange(192), 150)).all()

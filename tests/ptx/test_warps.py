"""Instructions among the lanes of a warp, and atomics."""

import numpy as np
import pytest
from ptx.support import evaluated, kernel

import lanewise

LANES = np.arange(32)


@pytest.fixture(params=[32, 64], autouse=True)
def width(request):
    """A CUDA warp has 32 lanes on a machine of either width."""
    with lanewise.options(warp_size=request.param):
        yield


def bits(truths):
    return (truths.astype(np.int64) << LANES).sum(-1, keepdims=True)


def test_shuffles_follow_the_manual():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 2**31, (2, 4, 32), np.int32)
    c = random.choice([0, 16, 24, 30], (4, 32)).astype(np.int32) << 8 | a & 31
    segment, step = c >> 8, b & 31
    first = LANES & segment
    limit = first | c & 31 & ~segment
    sources = {
        "up": LANES - step,
        "down": LANES + step,
        "bfly": LANES ^ step,
        "idx": first | step & ~segment,
    }
    texts = [
        f"shfl.sync.{mode}.b32 e32|p, a, b, c, -1; selp.b32 d32, e32, 7, p" for mode in sources
    ]
    texts += [f"shfl.sync.{mode}.b32 d32, a, b, c, -1" for mode in sources]
    results = list(evaluated(texts, a.ravel(), b.ravel(), c.ravel(), block=64).values())
    for n, (mode, source) in enumerate(sources.items()):
        inside = source >= limit if mode == "up" else source <= limit
        expected = np.take_along_axis(a, np.where(inside, source, LANES), 1)
        assert (results[n] == np.where(inside, expected, 7).ravel()).all(), mode
        assert (results[n + 4] == expected.ravel()).all(), mode


def test_votes_matches_and_reductions():
    a = np.array([LANES % 5 - 2, LANES * 0, LANES * 0 + 3, LANES + 1], np.int32)
    vote, truths = "setp.gt.s32 q, a, 0; vote.sync", a > 0
    expected = {
        f"{vote}.ballot.b32 d32, q, -1": bits(truths),
        f"{vote}.any.pred p, !q, -1": (~truths).any(1, keepdims=True),
        f"{vote}.all.pred p, q, -1": truths.all(1, keepdims=True),
        f"{vote}.uni.pred p, q, -1": (truths == truths[:, :1]).all(1, keepdims=True),
        "match.any.sync.b32 d32, a, -1": bits(a[:, :, None] == a[:, None])[..., 0],
        "match.all.sync.b32 d32, a, -1": (a == a[:, :1]).all(1, keepdims=True) * (2**32 - 1),
        "redux.sync.add.s32 d32, a, -1": a.sum(1, keepdims=True) % 2**32,
        "redux.sync.max.u32 d32, a, -1": a.view(np.uint32).max(1, keepdims=True),
        "mov.u32 d32, %lanemask_le": (2 << LANES) - 1,
        "mov.u32 d32, %lanemask_gt": 2**32 - (2 << LANES),
        "mov.u32 d32, %warpid": np.arange(4)[:, None],
        "elect.sync e32|q, -1; mov.pred p, q": LANES == 0,
    }
    for text, result in evaluated(list(expected), a.ravel(), block=128).items():
        assert (result.reshape(4, 32) == expected[text]).all(), text


def test_atomics():
    updates = {
        "add.u32 r, {}, t": 5 + sum(range(64)),
        "min.s32 r, {}, negated": -63,
        "max.u32 r, {}, negated": -1,
        "xor.b32 r, {}, 8": 5,
        "inc.u32 r, {}, 9": (5 + 64) % 10,
        "dec.u32 r, {}, 9": (5 - 64) % 10,
        "cas.b32 r, {}, 5, 77": 77,
        "relaxed.sys.exch.b32 r, {}, 3": 3,
    }
    lines = (f"atom.{text.format(f'[x+{4 * n}]')};" for n, text in enumerate(updates))
    x = np.full(len(updates), 5, np.int32)
    kernel(".reg .b32 r, negated; neg.s32 negated, t;" + "\n".join(lines), "x")[1, 64](x)
    assert x.tolist() == list(updates.values())


def test_a_misaligned_atomic_faults():
    with pytest.raises(lanewise.KernelError, match="misaligned"):
        kernel("red.global.add.u32 [x+2], 1;", "x")[1, 1](np.zeros(4, np.int32))


PRODUCT = """
.shared .align 16 .b16 tile[384];
.reg .b32 a<4>, b<2>, word<4>, at; .reg .f32 d<4>; .reg .b64 from;
mad.wide.u32 from, t, 16, x; mov.u32 at, tile; mad.lo.u32 at, t, 16, at;
.reg .pred p; setp.lt.u32 p, t, 48;
@p ld.global.v4.b32 {word0, word1, word2, word3}, [from];
@p st.shared.v4.b32 [at], {word0, word1, word2, word3};
bar.sync 0;
// Lanes 0 to 15 point at the left half of a row of A, and the others at its right half.
.reg .b32 row, half; and.b32 row, t, 15; bfe.u32 half, t, 4, 1;
mov.u32 at, tile; mad.lo.u32 at, row, 32, at; mad.lo.u32 at, half, 16, at;
ldmatrix.sync.aligned.m8n8.x4.shared.b16 {a0, a1, a2, a3}, [at];
mov.u32 at, tile; mad.lo.u32 at, row, 16, at;
ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {b0, b1}, [at+512];
mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
    {d0, d1, d2, d3}, {a0, a1, a2, a3}, {b0, b1}, {1.0, 1.0, 2.0, 2.0};
mad.wide.u32 out, t, 16, out; st.global.v4.f32 [out], {d0, d1, d2, d3};
"""


def test_ldmatrix_and_mma_use_the_manuals_layouts():
    x, out = (
        np.random.default_rng(0).integers(-9, 9, 384).astype("f2"),
        np.zeros((2, 8, 4, 2, 2), "f4"),
    )
    kernel(PRODUCT, "x", "out")[1, 64](x, out)
    expected = x[:256].reshape(16, 16).astype("f4") @ x[256:].reshape(16, 8) + np.repeat(
        [[1], [2]], 8, 0
    )
    # Lane 4g + p holds columns 2p and 2p + 1 of rows g and g + 8.
    assert (out.transpose(0, 3, 1, 2, 4).reshape(2, 16, 8) == expected).all()


def test_stmatrix_and_movmatrix():
    body = """.shared .align 16 .b32 tile[32]; .reg .b32 r, at;
        mad.wide.u32 x, t, 4, x; ld.global.b32 r, [x]; movmatrix.sync.aligned.m8n8.trans.b16 r, r;
        mov.u32 at, tile; mad.lo.s32 at, t, -16, at;
        stmatrix.sync.aligned.m8n8.x1.shared.b16 [at+112], {r};
        mov.u32 at, tile; mad.lo.u32 at, t, 4, at; ld.shared.b32 r, [at]; st.global.b32 [x], r;"""
    x = np.arange(64, dtype=np.int16).reshape(8, 8)
    expected = x.T[::-1].copy()
    kernel(body, "x")[1, 32](x)
    assert (x == expected).all()

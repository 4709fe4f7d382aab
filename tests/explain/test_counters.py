"""Counters against values that are worked out by hand."""

import numpy as np
import pytest

from lanewise.errors import Location
from lanewise.explain.copies import copied
from lanewise.explain.counters import count
from lanewise.explain.requests import Requests

# Lane t of each warp gives the address `a + t * step` to global memory, and `t * step` to shared.
PTX = """
.version 8.0
.target sm_80
.address_size 64
.entry k(.param .u64 a, .param .u32 step, .param .u32 active) {
  .reg .b32 %r<9>;
  .reg .b64 %d<4>;
  .reg .pred %p;
  .shared .align 16 .b8 tile[8192];
  ld.param.u64 %d0, [a];
  ld.param.u32 %r0, [step];
  ld.param.u32 %r1, [active];
  mov.u32 %r2, %laneid;
  setp.ge.u32 %p, %r2, %r1;
  @%p bra done;
  mul.lo.u32 %r3, %r2, %r0;
  cvt.u64.u32 %d1, %r3;
  add.s64 %d2, %d0, %d1;
  ld.global.u32 %r4, [%d2];
  mov.u32 %r5, tile;
  add.u32 %r5, %r5, %r3;
  st.shared.u32 [%r5], %r4;
  red.global.add.u32 [%d2], 1;
  red.global.add.f32 [%d2+8192], 0f3F800000;
  div.u32 %r6, %r4, %r0;
  rem.u32 %r6, %r4, 7;
  div.u64 %d3, %d1, %d2;
  sqrt.rn.f32 %r7, %r4;
done:
  ret;
}
"""
# setp and bra; mul, cvt and the 64-bit add; the load; add and the store; divisions and the root.
WORK_BUT_FOR_ATOMICS = 2 + 4 + 4 + 3 + (20 + 4 + 70 + 8)


def counted(step, active=32, grid=3, **options):
    parameters = np.zeros(4096, np.uint32), np.uint32(step), np.uint32(active)
    return count(PTX, "k", (grid, 64), parameters, addresses=True, **options)


def line(counters, text):
    (number,) = (n for n, code in enumerate(PTX.split("\n"), 1) if text in code)
    return counters.profile.lines[Location("<PTX>", number)]


@pytest.mark.parametrize(
    ("step", "active", "sectors", "conflicts", "collisions", "atomic_turns"),
    [
        (4, 32, 4, 0, 0, 32 + 32),
        (8, 32, 8, 1, 0, 32 + 32),
        (128, 32, 32, 31, 0, 32 + 32),
        (132, 32, 32, 0, 0, 32 + 32),
        (128, 8, 8, 7, 0, 8 + 8),
        (0, 32, 1, 0, 31, 1 + 32),
    ],
    ids=["coalesced", "every other", "a column", "a padded column", "few lanes", "one address"],
)
def test_patterns(step, active, sectors, conflicts, collisions, atomic_turns):
    counters = counted(step, active)
    assert counters.work == 6 * (WORK_BUT_FOR_ATOMICS + 4 * atomic_turns)
    assert line(counters, "ld.global") == (6 * 4, active / 32, sectors, None, None)
    assert line(counters, "st.shared").bank_conflicts == conflicts
    assert line(counters, "add.f32").collisions == collisions
    assert line(counters, "setp").active == 1


def test_a_big_grid_is_sampled_and_scaled():
    counters = counted(4, grid=(1000, 300), max_blocks=16)
    assert 12 <= counters.counted_blocks <= 16
    assert counters.results[0][0] == 2 * counters.counted_blocks
    assert counters.work == pytest.approx(600_000 * (WORK_BUT_FOR_ATOMICS + 4 * 64))


def test_requests_beyond_the_sample_are_drawn_evenly():
    # The first quarter of the blocks touch one sector, and the rest 32.
    ptx = PTX.replace("mov.u32 %r2, %laneid;", "mov.u32 %r2, %laneid; mov.u32 %r8, %ctaid.x;")
    ptx = ptx.replace("mul.lo.u32", "setp.lt.u32 %p, %r8, 1000; @%p mov.u32 %r0, 0; mul.lo.u32")
    parameters = np.zeros(4096, np.uint32), np.uint32(128), np.uint32(32)
    counters = count(ptx, "k", (4000, 64), parameters, addresses=True)
    assert line(counters, "ld.global").sectors == pytest.approx(1 / 4 + 32 * 3 / 4, rel=0.06)


@pytest.mark.parametrize(
    ("width", "step", "ways", "sectors"), [(8, 8, 1, 8), (16, 16, 1, 16), (16, 32, 2, 32)]
)
def test_wide_accesses_go_by_parts_of_a_warp(width, step, ways, sectors):
    requests = Requests("shared", width, np.ma.masked_array([step * np.arange(32)], False))
    assert (requests.ways, requests.sectors, requests.stride) == (ways, sectors, step)


def test_copies_overlap_as_the_arrays_did():
    whole = np.arange(64, dtype=np.int32)
    (first, (last, number)) = copied([whole[1:40], (whole[:19:-1], 3)])
    first[-1] = -1
    assert (last[24], number, whole[39]) == (-1, 3, 39)
    assert first.ctypes.data % 256 == whole[1:].ctypes.data % 16

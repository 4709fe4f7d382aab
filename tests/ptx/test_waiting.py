"""Lanes follow the source: who takes part in a warp operation, and who waits for whom."""

import numpy as np
import pytest
from ptx.support import module

import lanewise

VALUES = np.random.default_rng(0).integers(0, 4, 32, np.int32)
PEERS = [sum(1 << lane for lane in range(32) if VALUES[lane] == value) for value in VALUES]


@pytest.fixture(params=[32, 64], autouse=True)
def width(request):
    with lanewise.options(warp_size=request.param):
        yield request.param


def ran(file, name, grid, block, *inputs, size=None, dtype=np.int32):
    out = np.zeros(size or block, dtype)
    module(file)[name][grid, block](*inputs, out)
    return out.tolist()


@pytest.mark.parametrize("name", ["by_flag", "by_break", "by_count"])
def test_an_operation_before_a_break_stays_in_its_loop(name):
    assert ran("leave_loop.cu", name, 1, 32, VALUES, dtype=np.uint32) == PEERS


@pytest.mark.parametrize(
    "way", ["nested", "by_return", "with_continue", "do_while", "by_either_test"]
)
def test_lanes_that_left_a_loop_meet_again_after_it(way):
    given = np.append(VALUES, np.int32(2))
    out = ran("waiting.cu", f"leave_{way}", 1, 32, given, size=64, dtype=np.uint32)
    assert out == PEERS + [2**32 - 1] * 32


def test_coalesced_threads():
    odd = VALUES % 2
    assert ran("waiting.cu", "compact", 1, 32, VALUES) == ((odd.cumsum() - 1) * odd).tolist()


def test_each_arm_votes_among_its_own_lanes(width):
    assert ran("divergent_vote.hip", "vote_per_arm", 1, 64) == [1, 0] * 32
    ballots = [0x5555555555555555 % 2**width, 0xAAAAAAAAAAAAAAAA % 2**width]
    assert ran("divergent_vote.hip", "ballot_per_arm", 1, 64, dtype=np.uint64) == ballots * 32


def test_hip_warps_are_as_wide_as_the_machines(width):
    x, t = np.arange(64.0), np.arange(64)
    module("wave.hip")["wave_sum"][1, 64](x)
    assert (x == t.reshape(-1, width).sum(1).repeat(width)).all()
    up, down, index, rank, votes = np.reshape(
        ran("wave.hip", "neighbours", 1, 64, size=320), (5, 64)
    )
    assert (up == t - (t % width > 0)).all() and (down == t + 3 * (t % 16 < 13)).all()
    assert (index == t - t % width + 33 % width).all() and (rank == (t % width + 3) // 4).all()
    assert votes.tolist() == ([1] * 32 + [2] * 32 if width == 32 else [2] * 64)


def test_a_hip_ballot_before_a_break_stays_in_its_loop(width):
    def peers(t):
        return sum(1 << u % width for u in range(64) if (u // width, u % 3) == (t // width, t % 3))

    assert ran("wave.hip", "leave", 1, 64, dtype=np.uint64) == list(map(peers, range(64)))


def test_hip_tiles():
    assert ran("wave.hip", "tiles", 1, 64) == [
        100 * (t // 16 * 16 + 2) + 2 ** (t // 16) for t in range(64)
    ]


def test_hip_vectors_have_arithmetic():
    x = np.array([[1, 2, 4, 8], [8, 8, 8, 8]], np.float32)
    module("wave.hip")["vectors"][1, 1](x)
    assert x[0].tolist() == [-15, 2, 12, 20]


def test_barriers_meet_across_the_arms_of_a_branch():
    staged = [-t if t % 3 else 10 * t for t in range(96)]
    expected = [staged[95 - t] + bool(t % 3) for t in range(96)]
    assert ran("waiting.cu", "barrier_per_arm", 1, 96) == expected


def test_shuffles_meet_across_the_arms_of_a_branch():
    expected = [2 * (t ^ 1) + 100 if t % 2 else -(t ^ 1) for t in range(64)]
    assert ran("waiting.cu", "shuffle_per_arm", 1, 64) == expected


def test_a_spin_lock_within_a_warp():
    assert ran("waiting.cu", "spin_lock", 3, 70, np.zeros(1, np.int32), size=1) == [210]


def test_a_block_waits_for_an_earlier_one():
    sums = np.full(200, -1, np.int32)
    module("waiting.cu")["chain"][200, 32](sums)
    assert (sums == np.arange(200).cumsum()).all()


def test_numbered_barriers():
    expected = [100 * turn + 31 - lane for turn in range(4) for lane in range(32)]
    assert ran("waiting.cu", "numbered_barriers", 1, 64, size=128) == expected


def test_barriers_count_the_threads_that_have_not_returned():
    assert ran("waiting.cu", "counting_barriers", 1, 64) == [1010] * 50 + [0] * 14

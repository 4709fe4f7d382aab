"""What a checked launch reports, and what it costs in memory."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import lanewise
from lanewise import cuda
from tests.check.marked import findings


@cuda.jit
def shift(source, target):
    i = cuda.grid(1)
    value = source[i]
    target[i] = value + 1


def test_a_race_names_both_accesses_in_the_error_and_as_data():
    x = np.zeros(129)
    with lanewise.options(check=True), pytest.raises(lanewise.KernelError) as raised:
        shift[128, 1](x[1:], x[:-1])
    error, line = raised.value, shift.location.line
    (race,) = error.findings
    assert (race.kind, race.file, race.line) == ("race", __file__, error.location.line)
    assert [(act.action, act.location.line - line, act.block) for act in race.acts] == [
        ("writes `target`", 4, (1, 0, 0)),
        ("reads `source`", 3, (0, 0, 0)),
    ]
    assert (error.block, error.thread) == ((1, 0, 0), (0, 0, 0))
    for text in "race between blocks", "target[i] = value + 1", "value = source[i]":
        assert text in str(error)
    assert pickle.loads(pickle.dumps(error)).findings == error.findings


@pytest.mark.parametrize(("lag", "scope"), [(1, "within a warp"), (32, "between warps")])
def test_a_race_says_how_far_apart_the_threads_are(lag, scope):
    x = np.zeros(64 + lag)
    assert scope in findings(shift[1, 64], x[lag:], x[:-lag])[0].message


def test_views_race_only_where_their_elements_overlap():
    x = np.zeros(128)
    assert not findings(shift[2, 32], x[::2], x[1::2])
    assert not findings(shift[4, 32], x[::-1], x[::-1])
    assert findings(shift[4, 32], x[::-1], x)
    assert findings(shift[2, 32], x[:64], x.view(np.int32)[:64])


def test_a_misaligned_array_is_found():
    x = np.zeros(8 * 33, np.uint8)[4:-4].view(np.float64)
    assert [finding.kind for finding in findings(shift[1, 32], x, np.zeros(32))] == ["misaligned"]


def test_a_fault_keeps_its_index_and_what_was_found_before_it():
    x = np.zeros(41)
    with lanewise.options(check=True), pytest.raises(lanewise.KernelError) as raised:
        shift[2, 32](x[1:], x[:-1])
    assert [finding.kind for finding in raised.value.findings] == ["race", "bounds"]
    assert raised.value.index == 40


def test_one_race_is_found_across_a_long_launch_in_proportional_memory():
    @cuda.jit
    def scatter(places, out):
        out[places[cuda.grid(1)]] = cuda.grid(1)

    size = 1 << 21
    places, out = np.random.default_rng(0).permutation(size), np.zeros(size)
    assert not findings(scatter[size // 256, 256], places, out)
    assert (out[places] == np.arange(size)).all()
    places[-1] = places[3]
    tracemalloc.start()
    (race,) = findings(scatter[size // 256, 256], places, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(act.block[0], act.thread[0]) for act in race.acts] == [(8191, 255), (0, 3)]
    assert peak < 4 * out.nbytes


def test_a_print_still_shows(capsys):
    @cuda.jit
    def greet(out):
        out[cuda.grid(1)] = 1
        print("from", cuda.grid(1))

    assert not findings(greet[2, 1], np.zeros(2))
    assert capsys.readouterr().out == "from 0\nfrom 1\n"


def test_the_command_fails_on_a_race(tmp_path):
    (script := tmp_path / "racy.py").write_text(
        "import numpy\nfrom numba import cuda\n"
        "@cuda.jit\ndef count(total):\n    total[0] += 1\n"
        "count[1, 2](numpy.zeros(1))\n"
    )
    command = [sys.executable, "-m", "lanewise", "run", "--check", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "racy.py:5: race within a warp" in done.stderr

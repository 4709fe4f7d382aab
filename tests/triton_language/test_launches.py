"""Launching adopted kernels, and what is said when that goes wrong."""

import linecache
import os
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import triton
import triton.language as tl

import lanewise


@triton.jit
def add_to(out, x, n, BLOCK: tl.constexpr, EVEN: tl.constexpr = False):
    tl.static_assert(BLOCK > 8, "too small")
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = None if EVEN else at < n
    value = tl.load(x + at, mask)
    tl.store(out + at, tl.load(out + at, mask) + value, mask)


ADD_TO = lanewise.adopt(add_to)


def line_of(error):
    return linecache.getline(*error.value.location).strip()


def by_block(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def test_autotune_and_heuristics_around_a_callable_grid():
    configs = [triton.Config({"BLOCK": size}, num_warps=2) for size in (8, 32, 64)]
    guessing = triton.heuristics({"EVEN": lambda meta: meta["n"] % meta["BLOCK"] == 0})(add_to)
    kernel = lanewise.adopt(triton.autotune(configs, ["n"], restore_value=["out"])(guessing))
    x, out = np.arange(96, dtype=np.float32), np.ones(96, np.float32)
    kernel[by_block](out, x, n=96)
    np.testing.assert_array_equal(out, x + 1)
    assert kernel.best_config in configs[1:]
    assert "add_to" in kernel[by_block].compile(out, x, n=96).entry
    np.testing.assert_array_equal(out, x + 1)


def test_tensors_of_pytorch():
    torch = pytest.importorskip("torch")
    x = torch.arange(40, dtype=torch.bfloat16, requires_grad=True)
    ADD_TO[by_block](out := torch.ones(40, dtype=torch.bfloat16), x, 40, 32)
    assert torch.equal(out, x + 1)


def test_arrays_that_overlap_are_read_before_they_are_written():
    x = np.ones(129, np.float32)
    ADD_TO[(1,)](x[1:], x[:-1], 128, 128)
    assert x.tolist() == [1] + [2] * 128


def test_tuples_none_and_equal_constants_of_other_types():
    @triton.jit
    def kernel(pair, absent, VALUE: tl.constexpr):
        if absent is None:
            tl.store(pair[0], pair[1] + VALUE)

    adopted, out = lanewise.adopt(kernel), np.zeros(1, np.float64)
    for one, wanted in (1, 2**24 + 1), (1.0, 2**24):
        adopted[(1,)]((out, 2**24), None, one)
        assert out[0] == wanted


def test_a_repeated_launch_takes_its_own_arrays_and_grid():
    x = np.arange(40, dtype=np.float32)
    for out in np.zeros((3, 40), np.float32):
        ADD_TO[by_block](out, BLOCK=16, n=40, x=x, num_warps=1)
        np.testing.assert_array_equal(out, x)
    ADD_TO[by_block](whole := np.zeros(40, np.int32), BLOCK=16, n=40, x=x, num_warps=1)
    np.testing.assert_array_equal(whole, x)


def test_an_empty_grid_runs_nothing():
    ADD_TO[(0,)](out := np.zeros(1, np.float32), np.ones(1, np.float32), 5, 32)
    assert out[0] == 0


def test_an_access_out_of_bounds_names_its_line_and_program():
    memory = np.zeros(200, np.float32)
    with pytest.raises(
        lanewise.KernelError, match=r"100 .* `x` .* in program \(3, 0, 0\)"
    ) as error:
        ADD_TO[(4,)](np.zeros(128, np.float32), memory[:100], 100, 32, True)
    assert (line_of(error), error.value.block) == ("value = tl.load(x + at, mask)", (3, 0, 0))
    with pytest.raises(lanewise.KernelError, match="`out`"):
        ADD_TO[(4,)](memory[:100], np.ones(128, np.float32), 100, 32, True)
    assert not memory[100:].any()


def test_device_assert_acts_under_debug_or_check():
    @triton.jit
    def kernel(x):
        tl.device_assert(tl.load(x + tl.arange(0, 4)) < 3, "below three")

    launch, x = lanewise.adopt(kernel)[(1,)], np.arange(4, dtype=np.int32)
    launch(x)
    with pytest.raises(lanewise.KernelError, match="below three"):
        launch(x, debug=True)
    with lanewise.options(check=True), pytest.raises(lanewise.KernelError, match="below three"):
        launch(x)


@triton.jit
def with_assembly(x):
    at = tl.arange(0, 32)
    v = tl.inline_asm_elementwise("neg.f32 $0, $1;", "=f,f", [tl.load(x + at)], tl.float32, True, 1)
    tl.store(x + at, v)


def test_an_op_that_cannot_be_imported():
    launch, x = lanewise.adopt(with_assembly)[(1,)], np.zeros(32, np.float32)
    with pytest.raises(lanewise.CompileError, match=r"tt\.elementwise_inline_asm") as error:
        launch(x)
    assert "inline_asm_elementwise" in line_of(error)
    compiled = launch.compile(x, target="sm_80")
    (remark,) = compiled.remarks
    assert (compiled.origin, remark.line) == ("triton", error.value.location.line)
    assert "untouched" in remark.message and "neg.f32" in compiled.asm


def test_tritons_own_refusal_is_a_compile_error_with_its_line():
    with pytest.raises(lanewise.CompileError, match="too small") as error:
        ADD_TO[(1,)](np.zeros(4), np.zeros(4), 4, 4)
    assert "static_assert" in line_of(error) and isinstance(error.value, triton.CompilationError)


@pytest.mark.parametrize(
    ("grid", "change", "words"),
    [
        ((1,), {"x": [1.0]}, "cannot take these arguments"),
        ((1,), {"blocks": 3}, "blocks"),
        ((1,), {"out": np.broadcast_to(np.float32(0), 32)}, "read-only"),
        (4, {}, "the grid cannot be 4"),
        ((-1,), {}, "cannot have -1"),
    ],
)
def test_a_wrong_launch(grid, change, words):
    given = {"out": np.zeros(32, np.float32), "x": np.zeros(32, np.float32), "n": 32, "BLOCK": 32}
    with pytest.raises(lanewise.LaunchError, match=words):
        ADD_TO[grid](**given | change)


def python(*arguments, **settings):
    command, environment = [sys.executable, *arguments], os.environ | settings
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_an_unsupported_version_says_which_are_supported(tmp_path):
    (tmp_path / "triton.py").write_text("__version__ = '3.10.0'\nclass JITFunction: ...")
    program = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import triton, lanewise"
    errors = python("-c", f"{program}; lanewise.adopt(triton.JITFunction())").stderr
    assert "Triton 3.10.0 is not supported" in errors and "3.6 to 3.9" in errors


def test_lanewise_run_takes_over_an_unchanged_program(tmp_path):
    program = """
        import numpy as np, triton, triton.language as tl

        @triton.autotune([triton.Config({"N": n}) for n in (2, 4)], [])
        @triton.jit
        def count(out, N: tl.constexpr):
            at = tl.program_id(0) * N + tl.arange(0, N)
            tl.store(out + at, at)

        out = np.zeros(4, np.int32)
        assert triton.testing.do_bench(lambda: count[lambda meta: (4 // meta["N"],)](out), 1, 1) > 0
        print(out, triton.runtime.driver.active.get_current_target().backend)
    """
    (script := tmp_path / "program.py").write_text(textwrap.dedent(program))
    done = python("-m", "lanewise", "run", str(script), TRITON_INTERPRET="1")
    assert done.stdout.startswith("[0 1 2 3]"), done.stderr


def test_a_kernel_pickles_by_its_name():
    out = np.ones(16, np.float32)
    pickle.loads(pickle.dumps(lanewise.adopt(add_to)))[(1,)](out, out, 16, BLOCK=16)
    assert (out == 2).all()
    with pytest.raises(lanewise.Error, match="top level"):
        pickle.dumps(lanewise.adopt(triton.heuristics({})(add_to)))

"""`lanewise explain`, and what it writes."""

import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from importlib.util import find_spec

import pytest
from typer.testing import CliRunner

from lanewise.cli import app

MARKUP = "</td><script>document.title='ran'</script><img src=x> [bold red]&amp;"
KERNELS = f"""\
__global__ void copy(const float* x, float* out) {{
    out[threadIdx.x] = x[threadIdx.x];
}}
extern "C" __global__ void column(const float* x, float* out, size_t pitch) {{
    out[threadIdx.x] = x[threadIdx.x * pitch];  // {MARKUP} \x1b[2J
}}
"""
NUMBA_SCRIPT = """\
import sys
import numpy as np
from numba import cuda

@cuda.jit
def total(x, out):
    i = cuda.grid(1)
    for r in range(x.shape[0]):
        out[i] += x[r, i]

for blocks in 1, 4, 4:
    out = np.zeros(64 * blocks, np.float32)
    total[blocks, 64](np.ones((int(sys.argv[1]), out.size), np.float32), out)
    print("sum", out[0])
"""
TRITON_SCRIPT = """\
import numpy as np, triton, triton.language as tl

@triton.autotune([triton.Config({"B": 128}), triton.Config({"B": 256})], key=[])
@triton.jit
def column(x, out, pitch, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(out + i, tl.load(x + i * pitch))

column[(2,)](np.ones(256 * 33, np.float32), np.zeros(256, np.float32), 33)
"""


def run(*arguments):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False)


def run_apart(*arguments):
    """A script replaces Numba and Triton's launches, which is for a process of its own."""
    command = [sys.executable, "-m", "lanewise", "explain", *map(str, arguments), "--json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("explain") / "kernels.cu"
    path.write_text(KERNELS)
    return path


@pytest.fixture(scope="module")
def shown(kernels):
    return run(kernels, "--strict", "--html", kernels.with_suffix(".html"))


def test_piped_output_is_plain_and_a_cost_fails_a_strict_run(shown):
    assert shown.exit_code == 1
    assert "Nothing to remark on." in shown.stdout and "costs [stride]" in shown.stdout
    assert MARKUP in shown.stdout and "\x1b" not in shown.stdout


def test_json(kernels):
    result = run(kernels, "--kernel", "column", "--block", "64", "--target", "gfx942", "--json")
    (kernel,) = json.loads(result.stdout)["kernels"]
    (remark,) = kernel["remarks"]
    assert (result.exit_code, kernel["name"], kernel["block"]) == (0, "column", [64, 1, 1])
    expected = {"file": str(kernels), "line": 5, "kind": "stride", "fixed": False}
    assert remark.items() > expected.items()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("browser", [None, "chromium"])
def test_the_page(shown, kernels, browser, tmp_path):
    path = kernels.with_suffix(".html")
    text = path.read_text()
    if browser:
        command = [shutil.which(browser) or pytest.skip("Chromium is not installed"), "--headless"]
        command += "--disable-gpu", "--disable-background-networking", "--disable-component-update"
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        command += f"--user-data-dir={tmp_path}", "--dump-dom", path.as_uri()
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    page = Page(text)
    tags = [tag for tag, _ in page.tags]
    assert MARKUP in page.text and "Lanewise: copy, column" in page.text
    assert not {"script", "img", "link"} & {*tags}
    assert all(x["href"].startswith("#") for _, x in page.tags if "href" in x)
    assert (tags.count("svg"), tags.count("circle")) == (2, 4)
    assert tags.count("details") >= 4 and "kernel 'column'" in page.text
    heats = [float(x["style"].split()[1]) for _, x in page.tags if "style" in x]
    assert max(heats) > 0.8 and min(heats) < 0.3


def test_a_script_runs_and_its_largest_launch_is_counted(tmp_path):
    (tmp_path / "script.py").write_text(NUMBA_SCRIPT)
    done = run_apart(tmp_path / "script.py", "--strict", 40)
    assert (done.returncode, done.stderr.count("sum 40.0")) == (0, 3)
    (kernel,) = json.loads(done.stdout)["kernels"]
    assert (kernel["grid"], kernel["counted_blocks"]) == ([4, 1, 1], 4)
    assert ("accumulator", 9) in [(x["kind"], x["line"]) for x in kernel["remarks"]]
    assert {x["line"]: x["sectors"] for x in kernel["ours"]["lines"]}[9] == 4
    if find_spec("numba_cuda"):
        assert kernel["vendor"]["work"] > 2 * kernel["ours"]["work"]


@pytest.mark.skipif(not find_spec("triton"), reason="needs the `triton` extra")
def test_an_autotuned_triton_kernel(tmp_path):
    (tmp_path / "script.py").write_text(TRITON_SCRIPT)
    (kernel,) = json.loads(run_apart(tmp_path / "script.py").stdout)["kernels"]
    assert [(x["kind"], x["line"]) for x in kernel["remarks"]] == [("stride", 7)]
    assert kernel["vendor"]["compiler"] == "Triton" and kernel["ours"]["work"] > 0


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("absent.cu", None, [], "cannot read the file"),
        ("absent.py", None, [], "there is no file"),
        ("idle.py", "x = 1", [], "launched no kernel"),
        ("broken.py", "1 / 0", [], "ZeroDivisionError"),
        ("idle.py", "", ["--target", "sm_1"], "there is no target"),
        ("idle.py", "", ["--block", "9999"], "the block cannot have 9999"),
        (
            "one.ptx",
            ".version 8.0 .target sm_80 .entry a() {ret;}",
            ["--kernel", "b"],
            "no kernel `b`",
        ),
        (
            "one.ptx",
            ".version 8.0 .target sm_80 .entry a() {ret;}",
            ["--against", "a"],
            "takes two",
        ),
    ],
)
def test_bad_input(tmp_path, name, text, options, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    result = run(tmp_path / name, *options)
    assert result.exit_code == 2 and message in result.stderr

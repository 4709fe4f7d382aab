"""On NVIDIA's targets the code keeps what its author asked for. ptxas accepts it; nothing runs."""

import re

import numpy as np
import pytest
from ptx.support import kernel, line_of, module

import lanewise
from lanewise import CompileError


def compiled(made, target="sm_90"):
    arrays = [np.zeros(256, np.float32) for _ in made.parameters]
    return made[1, 32].compile(*arrays, target=target)


def ours(made):
    """Our own code, even where the vendor's would be chosen."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(made, "vendor_ptx", lambda *_, **__: None)
        return compiled(made).asm


@pytest.mark.parametrize(
    ("name", "patterns"),
    [
        ("approximate", ["lg2.approx.f32", "div.approx.f32", "max.f32"]),
        ("flushing", ["fma.rn.ftz.f32"]),
        ("hinted", ["ld.global.cs.v4", "st.global.cg.v4"]),
        ("read_only", ["ld.global.nc"]),
        ("wide", ["ld.global.v4", "st.global.v4"]),
        ("volatile_shared", ["st.volatile.shared", "ld.volatile.shared"]),
        ("scoped", [r"atom\S*\.sys"]),
        ("halves", ["fma.rn.f16x2"]),
        ("tensor_cores", ["cp.async.cg", "wait_group", r"wmma.load.a\S*shared", "wmma.mma"]),
        ("timer", ["%clock64"]),
        ("bounded", [r"\.minnctapersm 4"]),
        ("video", ["vadd4.u32.u32.u32.sat"]),
        ("sample", [r"tex.2d.v4.f32.f32 \{.*\}, \[%\w+, \{"]),
    ],
)
def test_instructions_stay_as_written(name, patterns):
    asm = ours(module("asked_for.cu")[name])
    assert all(re.search(pattern, asm) for pattern in patterns), asm
    assert not re.search("membar|trap", asm)


@pytest.mark.parametrize("target", ["cpu", "gfx942"])
@pytest.mark.parametrize(("name", "text"), [("video", "vadd4"), ("sample", "tex2D")])
def test_other_targets_refuse_what_is_not_modelled(name, text, target):
    with pytest.raises(CompileError, match=f"instruction `{text[:3]}") as caught:
        compiled(module("asked_for.cu")[name], target)
    assert caught.value.location.line == line_of("asked_for.cu", text)


def test_a_shuffle_keeps_its_predicate_only_where_it_is_read():
    unread, read = (ours(module("shuffle_sum.cu")[name]) for name in ("warp_sum", "warp_scan"))
    assert "shfl" in unread and "|" not in unread
    assert len(re.findall(r"shfl.*\|", read)) == 5


def test_an_unmodelled_instruction_gets_real_shared_addresses():
    body = """.shared .align 128 .b32 s[32]; .reg .b32 at; mov.u32 at, s;
        vadd.u32.u32.u32 at, at, t; st.global.b32 [x], at;"""
    assert "cvta.to.shared" in ours(kernel(body, "x"))


def test_an_invented_address_never_reaches_an_unmodelled_instruction():
    body = ".shared .b32 s; cvta.shared.u64 x, s; mapa.u64 x, x, 0; st.b32 [x], t;"
    with pytest.raises(CompileError, match="as a 64-bit number"):
        ours(kernel(body, "x"))


@pytest.mark.parametrize("field", "xy")
def test_each_result_of_a_kept_instruction_may_differ_between_lanes(field):
    source = f"""extern "C" __global__ void k(const int2* x, unsigned* out) {{
        int2 pair = __ldcs(x + threadIdx.x);
        out[32 + threadIdx.x] = pair.x ^ pair.y;
        if (pair.{field} > 0) out[threadIdx.x] = __activemask(); }}"""
    assert "vote.sync.ballot" in ours(lanewise.load(source=source)["k"])

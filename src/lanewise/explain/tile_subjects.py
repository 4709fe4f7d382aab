"""A launch of a Triton kernel as a subject. Importing this imports Triton."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.errors import Remark
from lanewise.explain.copies import copied
from lanewise.explain.subjects import OURS, Code, Subject, watching_passes
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.triton.choice import Built, choose
from lanewise.runtime.triton.kernels import Runner, bind, extents
from lanewise.runtime.triton.tensors import any_on_gpu, leaves_of

_INLINE = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_LINE = re.compile(r"\.loc\s.*")


def tile_subject(
    runner: Runner, grid: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], target: str
) -> Subject:
    variants = runner.on_target(target)
    function = variants.function
    call = bind(function, arguments, keywords)
    specialized = variants[call]
    with watching_passes() as (stages, _):
        built = specialized.candidates(specialized.facts(call))
    ours, theirs = choose(built), next((x for x in built if x.form.ttir is None), None)
    on_host = specialized.decomposed and not any_on_gpu((*arguments, *keywords.values()))
    pairs = zip(leaves_of(call), specialized.types, strict=True) if on_host else ()
    passed = copied([x.on_host() if x.is_pointer else x.as_scalar(type) for x, type in pairs])
    threads = ours.kernel.metadata.num_warps * function.target.warp_size
    subject = Subject(
        runner.jitted.__name__,
        function.location,
        target,
        Geometry(extents(grid, call), (threads, 1, 1)),
        _code(OURS, ours, passed),
        lambda: _code("Triton", theirs, passed) if theirs else None,
        "triton" if ours is theirs else "lanewise",
        ours.form.ir,
        set(ours.form.remarks),
        stages,
        parameters=(),
        is_countable=on_host,
    )
    if not on_host:
        subject.caveats.append("Nothing was counted, since the arguments are for a GPU alone.")
    if ours.stalls:
        message = (
            "a loop waits for the factors of a product in the pass that needs them, since Triton"
            " does not pipeline it. Keep branches out of the loop, and its loads aligned"
        )
        subject.remarks.add(Remark(*function.location, "pipeline", message, False))
    elif theirs and theirs.stalls:
        message = "Triton alone does not pipeline this kernel's loads, and now it does"
        subject.remarks.add(Remark(*function.location, "pipeline", message, True))
    return subject


def _code(compiler: str, built: Built, passed: Sequence[Any]) -> Code:
    # Every entry of Triton's ends with two pointers, to scratch memory and to a profile's.
    parameters, used = [*passed, np.uint64(0), np.uint64(0)], built.resources
    asm = _INLINE.sub(_at_one_line, built.assembly())
    return Code(compiler, used, asm, built.entry, parameters, (), used.shared_bytes)


def _at_one_line(inline: re.Match[str]) -> str:
    """LLVM numbers the lines of inline assembly as if they stood in the source."""
    first = _LINE.search(inline[0])
    return _LINE.sub(lambda _: first[0], inline[0]) if first else inline[0]

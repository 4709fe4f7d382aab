"""A Triton function's code for one GPU target, by what its launches have in common."""

from __future__ import annotations

import numpy as np

from lanewise.backend import nvidia
from lanewise.frontend.triton import parameter_types
from lanewise.runtime.compiled import Compiled
from lanewise.runtime.gpu_targets import gpu_target
from lanewise.runtime.triton.choice import Built, build, choose, forms_of
from lanewise.runtime.triton.internals import Call, Function, Source, Target, target_named
from lanewise.runtime.triton.tensors import facts_of, leaves_of
from lanewise.runtime.variants import compiling

_AMD_SHARED_BYTES = 64 * 1024


def describe_named(name: str) -> tuple[Target, int]:
    """A target, and the most shared memory that a program can have there."""
    target = target_named(name, gpu_target(name).warp_size)
    chip = nvidia.ARCHITECTURES.get(name)
    return (
        target,
        chip.shared_kib * 1024 - chip.reserved_shared_bytes if chip else _AMD_SHARED_BYTES,
    )


class Specialized:
    """The code for one of Triton's specializations, which may also depend on launch facts."""

    def __init__(self, source: Source, call: Call, shared_limit: int) -> None:
        self.source, self.shared_limit, self.ttir = source, shared_limit, source.ttir()
        self.types = parameter_types(self.ttir)
        self.decomposed = len(leaves_of(call)) == len(self.types)
        best, worst = (forms_of(source, self.ttir, x) for x in (range(len(self.types)), ()))
        # Most kernels gain nothing by them, and their launches are spared the survey.
        self._needs_facts = [x.remarks for x in best] != [x.remarks for x in worst]
        self._chosen: dict[frozenset[int], Built] = {}

    def candidates(self, facts: frozenset[int]) -> list[Built]:
        with compiling(self.source.function.location):
            return build(self.source, forms_of(self.source, self.ttir, facts), self.shared_limit)

    def facts(self, call: Call) -> frozenset[int]:
        return facts_of(leaves_of(call, self.decomposed) if self._needs_facts else ())

    def chosen(self, call: Call) -> Built:
        facts = self.facts(call)
        if facts not in self._chosen:
            self._chosen[facts] = choose(self.candidates(facts))
        return self._chosen[facts]

    def compiled(self, call: Call) -> Compiled:
        pairs = zip(leaves_of(call, self.decomposed), self.types, strict=True)
        passed = [x.as_given() if x.is_pointer else x.as_scalar(type) for x, type in pairs]
        # Every entry of Triton's ends with two pointers, to scratch memory and to a profile's.
        passed += [np.uint64(0)] * 2
        built = self.chosen(call)
        origin = "triton" if built.form.ttir is None else "lanewise"
        return Compiled(
            built.target, built.form.ir, sorted(built.form.remarks), passed, built, origin
        )


class OnGpu:
    def __init__(self, jitted: object, target: Target, shared_limit: int) -> None:
        self.function, self._shared_limit = Function(jitted, target), shared_limit
        self._specialized: dict[object, Specialized] = {}

    def __getitem__(self, call: Call) -> Specialized:
        key = call.key, repr(call.options)
        if key not in self._specialized:
            with compiling(self.function.location):
                source = self.function.source(call)
                self._specialized[key] = Specialized(source, call, self._shared_limit)
        return self._specialized[key]

"""Finds or compiles the variant for a launch on a GPU, and remembers launches that may repeat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.ir.signature import address_of, parameters_of
from lanewise.runtime.arrays import DeviceArray
from lanewise.runtime.cpu.launcher import key_of
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.gpu_code import Request, Source, compile_for_gpu
from lanewise.runtime.gpu_targets import alignments_of
from lanewise.runtime.nvidia.borrowing import is_tensor, stream_of_tensor
from lanewise.runtime.nvidia.driver import Gpu
from lanewise.runtime.nvidia.loaded import LoadedOnGpu
from lanewise.runtime.nvidia.memory import GpuMemory, for_survey
from lanewise.runtime.variants import (
    MAX_VARIANTS,
    Setting,
    compiling,
    general,
    specialize,
)


class GpuVariants:
    """Those of one kernel."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._by_launch: dict[object, LoadedOnGpu] = {}
        self._by_facts: dict[object, LoadedOnGpu] = {}
        self._counts: Counter[object] = Counter()

    def launch(
        self, gpu: Gpu, setting: Setting, geometry: Geometry, accepted: dict[str, Any]
    ) -> Callable[[], None] | None:
        """Gives a function that repeats the launch, if there can be one."""
        arguments = tuple(accepted.values())
        parameters = parameters_of(arguments)
        survey, alignments = key_of(for_survey(arguments)), alignments_of(parameters)
        key = gpu, setting, survey, alignments
        if key not in self._by_launch:
            request = Request(
                specialize(setting, arguments, survey), alignments, accepted, geometry
            )
            self._by_launch[key] = self._load(gpu, request)
        return self._by_launch[key].launch(geometry, parameters)

    def _load(self, gpu: Gpu, request: Request) -> LoadedOnGpu:
        setting, types, _ = wanted = request.specialization
        with compiling(self._source.location):
            is_new = (gpu, wanted, request.alignments) not in self._by_facts
            if is_new and self._counts[gpu, setting, types] >= MAX_VARIANTS:
                request = request._replace(specialization=general(wanted), alignments=())
            key = gpu, request.specialization, request.alignments
            if key not in self._by_facts:
                code = compile_for_gpu(self._source, request).code
                synchronous = setting.check or self._source.gpu_options().checks
                self._by_facts[key] = LoadedOnGpu(code, gpu, synchronous)
                self._counts[gpu, setting, types] += 1
            return self._by_facts[key]


def fingerprint(given: Any) -> object:
    """Equal only for arguments that make the same launch. Cheaper than working out their facts."""
    match given:
        case None | int():
            return type(given), given
        case float():
            return type(given), given.hex()
        case np.generic():
            return given.dtype, given.tobytes()
        case tuple():
            return type(given), *map(fingerprint, given)
        case DeviceArray(_elements=GpuMemory() as x):
            return address_of(x), x.shape, x.strides, x.dtype, x.flags.writeable, x.home.stream
        case _ if is_tensor(given) and given.is_cuda:
            return (
                given.data_ptr(),
                given.shape,
                given.stride(),
                given.dtype,
                stream_of_tensor(given),
            )
        case _ if type(given).__module__ == "cupy" and hasattr(given, "__cuda_array_interface__"):
            return repr(given.__cuda_array_interface__)
    return object()

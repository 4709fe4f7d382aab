"""A variant's cubin on one GPU: its launches and its faults."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from lanewise.backend.gpu.code import FAULT_POINTER, FaultRecord, GpuCode
from lanewise.errors import KernelError, LaunchError
from lanewise.ir import ops
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.gpu_targets import address_of, gpu_targets
from lanewise.runtime.nvidia.borrowing import make_lenders_wait, wait_for_lenders
from lanewise.runtime.nvidia.driver import Gpu, call, core
from lanewise.runtime.nvidia.memory import GpuMemory, copy_bytes
from lanewise.runtime.nvidia.staging import Staging

_SHARED_BYTES_WITHOUT_ASKING = 48 << 10


@cache
def target_of(gpu: Gpu) -> str:
    """A cubin runs on every later minor version."""
    major, minor = gpu.device.compute_capability
    for name in (f"sm_{major}{earlier}" for earlier in range(minor, -1, -1)):
        if name in gpu_targets():
            return name
    remedy = "Upgrade Lanewise, or set LANEWISE_DEVICE=cpu."
    raise LaunchError(f"there is no target for {gpu.device.name} (sm_{major}{minor})", remedy)


class LoadedOnGpu:
    def __init__(self, code: GpuCode, gpu: Gpu, synchronous: bool) -> None:
        self.code, self.gpu, self.synchronous = code, gpu, synchronous
        self._dynamic_room = _SHARED_BYTES_WITHOUT_ASKING - code.resources.shared_bytes
        with gpu.active():
            self._library = core().ObjectCode.from_cubin(code.binary)
            self._kernel = self._library.get_kernel(code.entry)
            if FAULT_POINTER in code.asm:
                self._watch_for_faults()

    def launch(self, geometry: Geometry, parameters: Sequence[Any]) -> None:
        """Has ended on return if it checks, or if some array is the host's."""
        gpu, cuda, passed = self.gpu, core(), self.code.interface.passed(parameters, geometry.grid)
        homes = [given.home for given in passed if isinstance(given, GpuMemory)]
        on_host = [given for given in passed if type(given) is np.ndarray]
        with gpu.active():
            stream = geometry.stream.on(gpu) if geometry.stream else gpu.default_stream
            self._make_room(geometry.shared_bytes)
            wait_for_lenders(homes, stream)
            staging = Staging(on_host, gpu, stream)
            config = cuda.LaunchConfig(
                grid=geometry.grid, block=geometry.block, shmem_size=geometry.shared_bytes
            )
            cuda.launch(stream, config, self._kernel, *(_word(x, staging) for x in passed))
            for given in (parameters[position] for position in self.code.interface.written):
                if type(given) is np.ndarray and given.flags.writeable:
                    staging.start_copying_back(given)
            if stream is gpu.default_stream:
                make_lenders_wait(homes, gpu)
            if self.synchronous or any(type(given) is np.ndarray for given in parameters):
                try:
                    gpu.wait(stream)
                except KernelError as fault:
                    if fault.location is not None:
                        staging.finish()
                    raise
                staging.finish()

    def _make_room(self, dynamic: int) -> None:
        if dynamic <= self._dynamic_room:
            return
        from cuda.bindings.driver import CUfunction_attribute

        static = self.code.resources.shared_bytes
        limit = self.gpu.device.properties.max_shared_memory_per_block_optin
        if static + dynamic > limit:
            raise LaunchError(
                f"a block cannot have {static} bytes of static and {dynamic} of dynamic shared "
                f"memory on {self.gpu.device.name}",
                f"Use at most {limit} bytes of shared memory in all.",
            )
        attribute = CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuKernelSetAttribute", attribute, dynamic, self._kernel.handle, self.gpu.ordinal)
        self._dynamic_room = dynamic

    def _watch_for_faults(self) -> None:
        """The record is in host memory, which can still be read after a `trap`."""
        words = ctypes.c_int64 * len(FaultRecord._fields)
        self._pinned = core().LegacyPinnedMemoryResource().allocate(ctypes.sizeof(words))
        self._record = np.ctypeslib.as_array(words.from_address(int(self._pinned.handle)))
        self._record[:] = 0
        variable, _ = call("cuLibraryGetGlobal", self._library.handle, FAULT_POINTER.encode())
        pointer = np.array([int(self._pinned.handle)], np.uint64)
        copy_bytes(int(variable), address_of(pointer), pointer.nbytes, self.gpu.default_stream)
        self.gpu.wait(self.gpu.default_stream)
        self.gpu.fault_checks.append(self._raise_fault)

    def _raise_fault(self) -> None:
        if not self._record[0]:
            return
        try:
            # The thread that took the record may be on another stream, and still writing it.
            self.gpu.device.sync()
        finally:
            record = FaultRecord(*self._record.tolist())
            self._record[:] = 0
            raise _described(self.code, record) from None


def _word(given: Any, staging: Staging) -> Any:
    if isinstance(given, np.ndarray):
        on_gpu = isinstance(given, GpuMemory)
        return np.uint64(address_of(given) if on_gpu else staging.address(given))
    return given


def _described(code: GpuCode, record: FaultRecord) -> KernelError:
    site = code.interface.sites[record.site]
    block = record.block_x, record.block_y, record.block_z
    where = site.location, block, (record.thread_x, record.thread_y, record.thread_z)
    if site.opcode is ops.CHECK:
        return KernelError.out_of_bounds(site.attribute, record.index_given, record.extent, *where)
    return KernelError.in_thread(site.attribute, *where)

"""A variant's cubin on one GPU: its launches, its variables and its faults."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from lanewise.backend.gpu.code import FAULT_POINTER, Embedded, FaultRecord, GpuCode
from lanewise.errors import KernelError, LaunchError
from lanewise.ir import ops
from lanewise.ir.arithmetic import Array
from lanewise.ir.signature import address_of, bytes_of
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.gpu_targets import gpu_targets
from lanewise.runtime.nvidia.driver import LEGACY_STREAM, Gpu, bindings, call, order
from lanewise.runtime.nvidia.memory import GpuMemory, download, upload
from lanewise.runtime.nvidia.staging import Staging

_SHARED_BYTES_WITHOUT_ASKING = 48 << 10
_MAX_COMPARED_BYTES = 64 << 10


@cache
def target_of(gpu: Gpu) -> str:
    """A cubin runs on every later minor version."""
    major, minor = gpu.device.compute_capability
    for name in (f"sm_{major}{earlier}" for earlier in range(minor, -1, -1)):
        if name in gpu_targets():
            return name
    remedy = "Upgrade Lanewise, or set LANEWISE_DEVICE=cpu."
    raise LaunchError(f"there is no target for {gpu.device.name} (sm_{major}{minor})", remedy)


class _Packed:
    """The parameters of a launch as the driver takes them: an array of pointers to their bytes."""

    def __init__(self, passed: Sequence[Any], address: Callable[[Array], int]) -> None:
        self._values = [ctypes.create_string_buffer(bytes_of(given, address)) for given in passed]
        self._pointers = (ctypes.c_void_p * len(passed))(*map(ctypes.addressof, self._values))
        self.address = ctypes.addressof(self._pointers)


class LoadedOnGpu:
    def __init__(self, code: GpuCode, gpu: Gpu, synchronous: bool) -> None:
        self.code, self.gpu, self.synchronous = code, gpu, synchronous
        self._dynamic_room = _SHARED_BYTES_WITHOUT_ASKING - code.resources.shared_bytes
        self._uploaded: dict[Embedded, bytes] = {}
        with gpu.active():
            # It is never unloaded, since a kernel of it may still be running.
            (self._library,) = call("cuLibraryLoadData", code.binary, [], [], 0, [], [], 0)
            (self._kernel,) = call("cuLibraryGetKernel", self._library, code.entry.encode())
            self._function = bindings().CUfunction(int(self._kernel))
            found = {x: self._address_of(x.name) for x in code.interface.variables}
            self._variables = {x: address for x, address in found.items() if address}
            if record := code.interface.sites and self._address_of(FAULT_POINTER):
                self._watch_for_faults(record)

    def launch(self, geometry: Geometry, parameters: Sequence[Any]) -> Callable[[], None] | None:
        """Has ended on return if it checks, or if it touches some array of the host's.

        Where nothing is staged, gives a function that repeats the launch and keeps no array alive.
        """
        gpu, interface = self.gpu, self.code.interface
        passed = interface.passed(parameters, geometry.grid)
        fields = [x for given in passed for x in (given if isinstance(given, tuple) else [given])]
        on_host = [x for x in fields if type(x) is np.ndarray]
        variables = {x: parameters[x.position] for x in self._variables}
        homes = {x.home.stream for x in fields if isinstance(x, GpuMemory)}
        with gpu.active():
            self._make_room(geometry.shared_bytes)
            stream = geometry.stream.on(gpu) if geometry.stream else gpu.default_stream
            if geometry.stream is None or geometry.stream.is_blocking:
                homes.discard(LEGACY_STREAM)
            staging = Staging(on_host, gpu, stream)
            packed = _Packed(passed, staging.address)
            again = partial(
                self._run, geometry, stream, homes - {int(stream.handle)}, packed, variables
            )
            if not on_host:
                again()
                return again
            written = {id(parameters[position]) for position in interface.written}
            again(staging, [x for x in on_host if id(x) in written and x.flags.writeable])
        return None

    def _run(
        self,
        geometry: Geometry,
        stream: Any,
        others: set[int],
        packed: _Packed,
        variables: dict[Embedded, Array],
        staging: Staging | None = None,
        results: Sequence[Array] = (),
    ) -> None:
        """`others` are the streams on which the arrays' owners have work, before and after."""
        handle, (grid, block, _, shared_bytes) = int(stream.handle), geometry
        written = [x for x in variables if x.position in self.code.interface.written]
        with self.gpu.active():
            for variable, contents in variables.items():
                self._update(variable, contents, variable in written)
            for other in others:
                order(other, handle)
            call(
                "cuLaunchKernel",
                self._function,
                *grid,
                *block,
                shared_bytes,
                handle,
                packed.address,
                0,
            )
            for other in others:
                order(handle, other)
            for variable in written:
                download(
                    address_of(variables[variable]),
                    self._variables[variable],
                    variable.size,
                    stream,
                )
            if staging:
                staging.copy_back(results)
            elif self.synchronous or written:
                self.gpu.wait(stream)

    def _update(self, variable: Embedded, contents: Array, is_written: bool) -> None:
        """The host's copy of a variable is the true one, since each variant has its own."""
        is_compared = variable.size <= _MAX_COMPARED_BYTES and not is_written
        now = contents.tobytes() if is_compared else b""
        if not is_compared or self._uploaded.get(variable) != now:
            stream = self.gpu.default_stream
            upload(self._variables[variable], address_of(contents), variable.size, stream)
            stream.sync()
            self._uploaded[variable] = now

    def _address_of(self, variable: str) -> int:
        """Zero if the assembler has dropped it."""
        name = variable.encode()
        found = call("cuLibraryGetGlobal", self._library, name, unless="CUDA_ERROR_NOT_FOUND")
        return int(found[0]) if found else 0

    def _make_room(self, dynamic: int) -> None:
        if dynamic <= self._dynamic_room:
            return
        static = self.code.resources.shared_bytes
        limit = self.gpu.device.properties.max_shared_memory_per_block_optin
        if static + dynamic > limit:
            raise LaunchError(
                f"a block cannot have {static} bytes of static and {dynamic} of dynamic shared "
                f"memory on {self.gpu.device.name}",
                f"Use at most {limit} bytes of shared memory in all.",
            )
        attribute = bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuKernelSetAttribute", attribute, dynamic, self._kernel, self.gpu.ordinal)
        self._dynamic_room = dynamic

    def _watch_for_faults(self, variable: int) -> None:
        """The record is in host memory, which can still be read after a `trap`."""
        words = ctypes.c_int64 * len(FaultRecord._fields)
        # Like the code that points to it, it stays for as long as the process.
        (pinned,) = call("cuMemAllocHost", ctypes.sizeof(words))
        self._record = np.ctypeslib.as_array(words.from_address(int(pinned)))
        self._record[:] = 0
        pointer = np.array([int(pinned)], np.uint64)
        upload(variable, address_of(pointer), pointer.nbytes, self.gpu.default_stream)
        self.gpu.default_stream.sync()
        self.gpu.fault_checks.append(self._raise_fault)

    def _raise_fault(self) -> None:
        if not self._record[0]:
            return
        try:
            # The thread that took the record may be on another stream, and still writing it.
            self.gpu.sync()
        finally:
            record = FaultRecord(*self._record.tolist())
            self._record[:] = 0
            raise _described(self.code, record) from None


def _described(code: GpuCode, record: FaultRecord) -> KernelError:
    site = code.interface.sites[record.site]
    block = record.block_x, record.block_y, record.block_z
    where = site.location, block, (record.thread_x, record.thread_y, record.thread_z)
    if site.opcode is ops.CHECK:
        return KernelError.out_of_bounds(site.attribute, record.index_given, record.extent, *where)
    return KernelError.in_thread(site.attribute, *where)

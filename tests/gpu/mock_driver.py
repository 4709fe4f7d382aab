"""A pytest plug-in that stands in for NVIDIA's driver, under the real cuda-core and cuda-bindings.

It is a `libcuda.so.1` whose functions are written here, and it runs a cubin by running its PTX on
the CPU. It is harsher than a GPU in two ways. The host faults if it reads a device address. And
work waits in its stream until something that the driver orders after it is waited for, so a
missing dependency gives a wrong result every time.
"""

import ctypes
import subprocess
import tempfile
import traceback
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import lanewise
from lanewise.backend.nvidia import toolkit

FAR = 1 << 47
"""Added to a host address, this gives one that no process can read."""
LEGACY = 1
INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONTEXT, NOT_FOUND, NOT_READY = 1, 2, 201, 500, 600
LAUNCH_FAILED, NOT_SUPPORTED = 719, 801
MEMORY_TYPE = DEVICE_MEMORY = 2
CONTEXT, POOL = 0xC0, 0xD0
MEMORY_BYTES, SHARED_BYTES = 1 << 30, 227 << 10
ATTRIBUTES = {75: 9, 76: 0, 97: SHARED_BYTES, 115: 1, 41: 1}
"""The compute capability, shared memory on request, memory pools and unified addressing."""

_TRAMPOLINES = """
void *functions[2];
#define FORWARD(name, n) int name(long a, long b, long c, long d, long e) { \\
    return ((int (*)(long, long, long, long, long))functions[n])(a, b, c, d, e); }
FORWARD(cuGetProcAddress_v2, 0) FORWARD(cuGetProcAddress, 0) FORWARD(cuDriverGetVersion, 1)
"""
Function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * 11)


class Refusal(Exception):
    pass


def put(address, number, type=ctypes.c_uint64):
    type.from_address(address).value = number


def low(number):
    return number & 0xFFFFFFFF


@dataclass(eq=False)
class Work:
    after: list
    action: object = None

    def finish(self):
        pending = [self]
        while pending:
            if earlier := pending[-1].after:
                pending.append(earlier.pop())
                continue
            work = pending.pop()
            action, work.action = work.action, None
            if action:
                action()


@dataclass
class Stream:
    is_blocking: bool
    last: Work = field(default_factory=lambda: Work([]))


class Driver:
    def __init__(self):
        self.handles = count(0x1000, 16)
        self.objects = {}
        self.streams = {LEGACY: Stream(False)}
        self.memory = {}
        self.sources = {}
        self.context = 0
        self.dynamic_limits = {}
        self.failed = False
        self.calls = []

    def new(self, result, thing):
        put(result, handle := next(self.handles))
        self.objects[handle] = thing
        return handle

    def queue(self, handle, action=None, after=()):
        if not self.context:
            raise Refusal(INVALID_CONTEXT)
        stream, legacy = self.streams[handle or LEGACY], self.streams[LEGACY]
        others = [x for x in self.streams.values() if x.is_blocking] if stream is legacy else []
        others += [legacy] * stream.is_blocking
        stream.last = Work([*after, stream.last, *(x.last for x in others)], action)
        return stream.last

    def wait(self, work):
        work.finish()
        if self.failed:
            self.failed = False
            raise Refusal(LAUNCH_FAILED)

    def near(self, address, size=1):
        """The host's own address for device memory that is allocated now."""
        if not any(start <= address <= start + x.size - size for start, x in self.memory.items()):
            raise Refusal(INVALID_VALUE)
        return address - FAR

    def register(self, array):
        self.memory[array.ctypes.data + FAR] = array
        return array.ctypes.data + FAR

    def allocate(self, size):
        if size > MEMORY_BYTES:
            raise Refusal(OUT_OF_MEMORY)
        room = np.full(size + 256, 0xAB, np.uint8)
        return self.register(room[-room.ctypes.data % 256 :][:size])

    # Devices and contexts

    def cuInit(self, flags):
        pass

    def cuDriverGetVersion(self, result):
        put(result, 13000, ctypes.c_int)

    def cuDeviceGetCount(self, result):
        put(result, 1, ctypes.c_int)

    def cuDeviceGet(self, result):
        put(result, 0, ctypes.c_int)

    cuCtxGetDevice = cuDeviceGet

    def cuDeviceGetAttribute(self, result, attribute):
        put(result, ATTRIBUTES.get(low(attribute), 0), ctypes.c_int)

    def cuDeviceGetName(self, result):
        ctypes.memmove(result, b"a mock GPU\0", 11)

    def cuDevicePrimaryCtxRetain(self, result):
        put(result, CONTEXT)

    def cuDevicePrimaryCtxRelease(self):
        pass

    def cuCtxGetCurrent(self, result):
        put(result, self.context)

    def cuCtxSetCurrent(self, context):
        self.context = context

    def cuCtxSynchronize(self):
        self.wait(Work([stream.last for stream in self.streams.values()]))

    def cuGetErrorName(self, status, result):
        from cuda.bindings.driver import CUresult

        text = ctypes.create_string_buffer(CUresult(low(status)).name.encode())
        self.objects[next(self.handles)] = text
        put(result, ctypes.addressof(text))

    cuGetErrorString = cuGetErrorName

    # Streams and events

    def cuCtxGetStreamPriorityRange(self, least, greatest):
        put(least, 0, ctypes.c_int)
        put(greatest, -5, ctypes.c_int)

    def cuStreamCreate(self, result, flags):
        self.streams[self.new(result, None)] = Stream(is_blocking=not flags & 1)

    cuStreamCreateWithPriority = cuStreamCreate

    def cuStreamGetCtx(self, stream, result):
        put(result, CONTEXT)

    def cuStreamSynchronize(self, stream):
        self.wait(self.queue(stream))

    def cuStreamWaitEvent(self, stream, event):
        self.queue(stream, after=[self.objects[event]])

    def cuEventCreate(self, result):
        self.new(result, Work([]))

    def cuEventRecord(self, event, stream):
        self.objects[event] = self.queue(stream)

    def cuEventSynchronize(self, event):
        self.wait(self.objects[event])

    def cuEventQuery(self, event):
        if self.objects[event].after:
            raise Refusal(NOT_READY)

    def cuEventElapsedTime(self, result, start, end):
        self.cuEventQuery(start), self.cuEventQuery(end)
        put(result, 0.25, ctypes.c_float)

    def cuStreamDestroy(self):
        pass

    cuEventDestroy = cuMemPoolSetAttribute = cuStreamDestroy
    cuThreadExchangeStreamCaptureMode = cuStreamDestroy

    # Memory

    def cuDeviceGetMemPool(self, result):
        put(result, POOL)

    def cuMemPoolGetAttribute(self, pool, attribute, result):
        put(result, 1 << 62)

    def cuStreamIsCapturing(self, stream, result):
        put(result, 0, ctypes.c_int)

    def cuMemAllocFromPoolAsync(self, result, size):
        put(result, self.allocate(size))

    def cuMemFreeAsync(self, address, stream):
        self.queue(stream, lambda: self.memory.pop(address).fill(0xCD))

    def cuMemAllocHost(self, result, size):
        self.objects[next(self.handles)] = pinned = np.zeros(size, np.uint8)
        put(result, self.register(pinned) - FAR)

    def cuPointerGetAttribute(self, result, attribute, address):
        self.near(address)
        put(result, 0, ctypes.c_int)

    def cuPointerGetAttributes(self, count, attributes, results):
        """cuda-core asks what kind of memory it exports. It starts each answer at zero."""
        asked = (ctypes.c_int * low(count)).from_address(attributes)
        places = (ctypes.c_uint64 * low(count)).from_address(results)
        put(places[list(asked).index(MEMORY_TYPE)], DEVICE_MEMORY, ctypes.c_int)

    def cuMemsetD8Async(self, address, byte, size, stream):
        self.queue(stream, lambda: ctypes.memset(self.near(address, size), byte & 255, size))

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        data = ctypes.string_at(source, size)
        self.queue(stream, lambda: ctypes.memmove(self.near(target, size), data, size))

    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        self.queue(stream, lambda: ctypes.memmove(target, self.near(source, size), size))

    # Code

    def cuLibraryLoadData(self, result, code):
        # The header of a cubin gives its size, so no read goes past its end.
        alike = (x for x in self.sources if ctypes.string_at(code, 64) == x[:64])
        ptx = self.sources[next(x for x in alike if ctypes.string_at(code, len(x)) == x)]
        self.new(result, lanewise.load(source=ptx))

    def cuLibraryGetKernel(self, result, library, name):
        module = self.objects[library]
        kernel = module[ctypes.string_at(name).decode()]
        # Every pointer is passed as a number, and looked up among the allocations.
        kernel.program.may_load_addresses = lambda function: True
        kernel.parameters = [replace(x, kind=x.kind.replace("*", "?")) for x in kernel.parameters]
        self.new(result, (module, kernel))

    def cuLibraryGetGlobal(self, address, size, library, name):
        try:
            variable = self.objects[library].variable(ctypes.string_at(name).decode(), np.uint8)
        except lanewise.CompileError:
            raise Refusal(NOT_FOUND) from None
        put(address, self.register(variable))
        put(size, variable.size)

    def cuKernelSetAttribute(self, attribute, size, kernel):
        assert low(attribute) == 8
        self.dynamic_limits[kernel] = low(size)

    def cuLaunchKernel(self, handle, gx, gy, gz, bx, by, bz, shared, stream, pointers):
        module, kernel = self.objects[handle]
        if low(shared) > self.dynamic_limits.get(handle, 48 << 10):
            raise Refusal(INVALID_VALUE)
        sizes = [parameter.size for parameter in kernel.function.parameters]
        places = (ctypes.c_uint64 * len(sizes)).from_address(pointers)
        given = [*map(ctypes.string_at, places, sizes)]
        configuration = (low(gx), low(gy), low(gz)), (low(bx), low(by), low(bz)), 0, low(shared)

        def run():
            arguments = map(self.argument, given, kernel.parameters)
            with lanewise.options(device="cpu", check=False):
                module._exposed.clear()
                module.expose(*self.memory.values())
                try:
                    kernel[configuration](*arguments)
                except lanewise.KernelError:
                    self.failed = True

        self.queue(stream, run)

    def argument(self, data, parameter):
        words = np.frombuffer(data[: len(data) & -8], np.uint64)
        words = np.where(words >> 47 == 1, words - FAR, words)
        data = words.tobytes() + data[words.nbytes :]
        is_plain = parameter.kind != "V"
        type = (parameter.number_type or np.uint64) if is_plain else f"V{len(data)}"
        return np.frombuffer(data, type)[0]


DRIVER = Driver()


@cache
def function(name):
    def call(*arguments):
        DRIVER.calls.append(name)
        try:
            method = getattr(DRIVER, name)
            method(*arguments[: method.__code__.co_argcount - 1])
        except Refusal as refusal:
            return refusal.args[0]
        except Exception:
            traceback.print_exc()
            return NOT_SUPPORTED
        return 0

    # cuda-core frees its streams as Python exits, after this module's objects have gone.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback := Function(call)))
    return callback


@Function
def find_function(name, result, *_):
    put(result, ctypes.cast(function(ctypes.string_at(name).decode()), ctypes.c_void_p).value)
    return 0


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests():
    """Before anything has looked for a GPU, since the answer is kept."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "libcuda.so.1")
        command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", path]
        subprocess.run(command, input=_TRAMPOLINES.encode(), check=True)
        library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    table = (Function * 2).in_dll(library, "functions")
    table[:] = find_function, function("cuDriverGetVersion")
    assemble = toolkit.run_ptxas

    def remembering(ptx, *options):
        cubin, report = assemble(ptx, *options)
        DRIVER.sources[cubin] = ptx
        return cubin, report

    toolkit.run_ptxas = remembering

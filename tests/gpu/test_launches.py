"""Launches on an NVIDIA GPU. Elsewhere these skip, and `test_mock_driver` runs them."""

import gc

import numpy as np
import pytest

import lanewise
from lanewise import cuda, warp
from lanewise.runtime.nvidia import driver
from lanewise.runtime.options import Options
from lanewise.runtime.streams import external_stream

pytestmark = pytest.mark.skipif(not driver.prefers_gpu(Options()), reason="needs an NVIDIA GPU")

N = 200
SOURCE = """
struct Gains { float by_class[5]; int bias; };
struct View { float* data; int length; };
__constant__ float weights[3] = {1, 2, 3};
__device__ int launches;

__global__ void weigh(float* x, Gains gains) {
    int i = threadIdx.x;
    x[i] = x[i] * weights[i % 3] + gains.by_class[i % 5] + gains.bias;
    if (i == 0) atomicAdd(&launches, 1);
}

__global__ void fill(View view, float with) {
    if (threadIdx.x < view.length) view.data[threadIdx.x] = with;
}

__global__ void reverse(int* x) {
    extern __shared__ int room[];
    room[15000 + threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = room[15063 - threadIdx.x];
}
"""


@pytest.fixture(autouse=True)
def on_the_gpu():
    with lanewise.options(device="gpu"):
        yield


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] += a * x[i]


def add(a, x, y, stream=0):
    saxpy[4, 64, stream](np.float32(a), x, y)


def ramp():
    return np.arange(N, dtype=np.float32)


class Foreign:
    """Another library's array, with the stream that it is being written on."""

    def __init__(self, array, stream):
        self.array = array
        self.__cuda_array_interface__ = dict(array.__cuda_array_interface__, stream=stream)


@pytest.fixture
def free_stream():
    """One that the driver does not order with the default stream."""
    gpu = driver.open_gpu()
    with gpu.active():
        stream = gpu.device.create_stream()
    yield int(stream.handle)
    cuda.synchronize()


def test_host_arrays_are_copied_in_and_back():
    x, y = ramp(), np.ones(N, np.float32)
    x.flags.writeable = False
    add(2, x, y)
    np.testing.assert_array_equal(y, 2 * ramp() + 1)


def test_host_views_keep_their_strides_and_their_gaps():
    both = np.arange(2 * N, dtype=np.float32)
    wanted = both.copy()
    wanted[::-2] += 3 * wanted[::2]
    add(3, both[::2], both[::-2])
    np.testing.assert_array_equal(both, wanted)


def test_an_empty_array_is_never_touched():
    y = np.zeros(0, np.float32)
    add(1, cuda.to_device(y), y)
    assert cuda.to_device(y).copy_to_host().shape == (0,)


def test_a_repeated_launch_sees_each_change_of_its_arguments():
    x, y, z = (cuda.to_device(ramp()) for _ in range(3))
    for a, target in (1, y), (1, y), (2, y), (2, z), (1, y[: N // 2]):
        add(a, x, target)
    np.testing.assert_array_equal(y.copy_to_host(), ramp() * np.repeat([6, 5], N // 2))
    np.testing.assert_array_equal(z.copy_to_host(), 3 * ramp())


def test_device_arrays_are_sliced_assigned_and_copied():
    wanted = np.arange(24.0).reshape(4, 6)
    array = cuda.to_device(wanted)
    array[1:, ::2] = wanted[1:, ::2] = -1
    assert array[2, 1] == 13
    np.testing.assert_array_equal(array.T[::-1].copy_to_host(), wanted.T[::-1])
    assert not cuda.device_array(5).copy_to_host().any()


def test_an_array_that_is_dropped_lasts_until_its_kernel_has_run():
    y, stream = cuda.to_device(ramp()), cuda.stream()
    add(1, cuda.to_device(ramp()), y, stream)
    gc.collect()
    np.testing.assert_array_equal(y.copy_to_host(), 2 * ramp())


def test_events_order_streams_and_time_them():
    x, y = cuda.to_device(ramp()), cuda.to_device(ramp())
    first, second, start, end = cuda.stream(), cuda.stream(), cuda.event(), cuda.event()
    start.record(first)
    add(1, x, y, first)
    end.record(first)
    end.wait(second)
    add(1, y, x, second)
    second.synchronize()
    assert end.query() and start.elapsed_time(end) > 0
    np.testing.assert_array_equal(x.copy_to_host(), 3 * ramp())


def test_a_launch_comes_between_the_work_that_an_array_s_owner_queues(free_stream):
    x, y = (Foreign(cuda.to_device(ramp()), free_stream) for _ in range(2))
    theirs = external_stream(free_stream)
    add(1, x, y, theirs)
    add(1, y, x)
    add(1, x, y, theirs)
    np.testing.assert_array_equal(cuda.as_cuda_array(y).copy_to_host(), 5 * ramp())


def test_our_arrays_stay_in_order_on_another_library_s_stream(free_stream):
    x, y = cuda.to_device(ramp()), cuda.to_device(ramp())
    add(1, x, y)
    add(1, y, x, external_stream(free_stream))
    np.testing.assert_array_equal(x.copy_to_host(), 3 * ramp())


def test_arrays_cross_dlpack_in_both_directions():
    if not hasattr(driver.core().utils.StridedMemoryView, "__dlpack__"):
        pytest.skip("this version of cuda-core exports nothing")
    y = cuda.to_device(ramp())
    methods = {name: staticmethod(getattr(y, name)) for name in ("__dlpack__", "__dlpack_device__")}
    add(1, ramp(), type("OnlyDLPack", (), methods)())
    np.testing.assert_array_equal(y.copy_to_host(), 2 * ramp())


def test_torch_tensors_are_used_in_place_on_torch_s_stream():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(N, device="cuda", requires_grad=True)
        torch.cuda._sleep(50_000_000)
        y = x.detach() + 1
        for _ in range(2):
            add(3, x + 2, y)
        assert (2 * y).tolist() == [26] * N


def test_cupy_arrays_are_used_in_place_on_cupy_s_stream():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        y = cupy.arange(N, dtype=cupy.float32)
        for _ in range(2):
            add(1, cupy.ones(N, cupy.float32), y)
        np.testing.assert_array_equal((2 * y).get(), 2 * ramp() + 4)


def test_warp_operations_follow_the_source():
    @cuda.jit
    def count_own_arm(out):
        if cuda.threadIdx.x % 3 == 0:
            out[cuda.threadIdx.x] = warp.sum(1)
        else:
            out[cuda.threadIdx.x] = -warp.sum(1)

    out = np.zeros(32, np.int64)
    count_own_arm[1, 32](out)
    np.testing.assert_array_equal(out, np.where(np.arange(32) % 3, -21, 11))


def test_a_checked_fault_names_its_line_and_leaves_the_gpu_usable():
    @cuda.jit
    def overrun(x):
        x[cuda.threadIdx.x] = 1

    with lanewise.options(check=True), pytest.raises(lanewise.KernelError) as fault:
        overrun[1, 9](cuda.device_array(8))
    assert (fault.value.thread, fault.value.index) == ((8, 0, 0), 8)
    assert "x[cuda.threadIdx.x] = 1" in str(fault.value)
    test_host_arrays_are_copied_in_and_back()


def test_bad_launches_are_refused():
    with pytest.raises(lanewise.LaunchError, match="Free some arrays"):
        add(1, np.lib.stride_tricks.as_strided(ramp(), (2,), (1 << 42,)), ramp())
    x = cuda.to_device(ramp())
    with lanewise.options(device="cpu"), pytest.raises(lanewise.LaunchError, match="is on a GPU"):
        add(1, x, x)


@pytest.fixture(scope="module", params=["lanewise", "nvcc"])
def module(request):
    with pytest.MonkeyPatch.context() as patch:
        reason = "the test asks for it" if request.param == "nvcc" else None
        patch.setattr("lanewise.runtime.vendor.reason_to_prefer", lambda *_: reason)
        yield lanewise.load(source=SOURCE)


def test_structs_and_variables_reach_the_kernel(module):
    gains = np.array((np.arange(5), 7), [("by_class", "f4", 5), ("bias", "i4")])[()]
    for weights in [1, 2, 3], [1, 2, 3], [4, 5, 6]:
        module.variable("weights", np.float32)[:] = weights
        x = cuda.to_device(ramp()[:30])
        module["weigh"][1, 30](x, gains)
        wanted = ramp()[:30] * np.tile(weights, 10) + np.tile(np.arange(5), 6) + 7
        np.testing.assert_array_equal(x.copy_to_host(), wanted)
    assert module.variable("launches")[0] == 3


def test_a_struct_may_hold_an_array(module):
    for array in ramp(), cuda.to_device(ramp()):
        module["fill"][1, 32]((array, np.int32(5)), -1.0)
        np.testing.assert_array_equal(np.asarray(array)[:7], [-1] * 5 + [5, 6])


def test_a_block_may_have_more_than_48_kib_of_dynamic_shared_memory(module):
    x = np.arange(64, dtype=np.int32)
    module["reverse"][1, 64, 0, 63 << 10](x)
    np.testing.assert_array_equal(x, np.arange(64)[::-1])

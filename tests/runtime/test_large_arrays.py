"""Indices past 2^31 and 2^32. Only the pages that are touched take memory."""

import numpy as np
import pytest

import lanewise
from lanewise import cuda

STEP, THREADS = (1 << 24) + 1, 288
SOURCE = """__global__ void mark(unsigned char* a, long long step) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    a[i * step] = i % 251 + 1;
}"""


@cuda.jit
def mark(a, step):
    i = cuda.grid(1)
    a[i * step] = i % 251 + 1


@pytest.mark.parametrize("language", ["python", "cuda"])
def test_far_elements_are_reached_and_checked(language):
    kernel = mark if language == "python" else lanewise.load(source=SOURCE)["mark"]
    array = np.zeros((THREADS - 1) * STEP + 1, np.uint8)
    kernel[THREADS // 32, 32](array, STEP)
    np.testing.assert_array_equal(array[::STEP], np.arange(THREADS) % 251 + 1)
    with pytest.raises(lanewise.KernelError) as raised:
        kernel[THREADS // 32, 32](array[:-1], STEP)
    assert raised.value.index == array.size - 1

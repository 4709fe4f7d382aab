"""PyTorch's tensors as arguments. These run where it is installed."""

import pytest

import lanewise
from lanewise import cuda

torch = pytest.importorskip("torch")


@cuda.jit
def double(x):
    x[cuda.grid(1)] *= 2


def test_later_launches_see_each_tensor_as_it_then_is():
    whole = torch.ones(8, requires_grad=True)
    for part in whole[:4], whole[:4], whole[::2], whole[4:]:
        double[1, 4](part)
    assert whole.tolist() == [8, 4, 8, 4, 4, 2, 4, 2]
    with pytest.raises(lanewise.KernelError):
        double[1, 4](whole[:3])


def test_a_tensor_can_still_be_resized():
    x = torch.ones(4)
    for _ in range(2):
        double[1, 4](x)
    assert x.resize_(1000)[0] == 4


def test_a_type_that_numpy_lacks_reaches_only_a_pointer():
    source = "#include <cuda_bf16.h>\n__global__ void k(__nv_bfloat16* x) { *x += *x; }"
    kernel, x = lanewise.load(source=source)["k"], torch.ones(1, dtype=torch.bfloat16)
    for _ in range(2):
        kernel[1, 1](x)
    assert x.item() == 4
    double[1, 1](torch.ones(1, dtype=torch.int16))
    with pytest.raises(lanewise.LaunchError, match="has the type"):
        double[1, 1](x)


def test_a_lazily_negated_tensor_is_refused():
    double[1, 1](torch.ones(2, dtype=torch.complex64).imag)
    with pytest.raises(lanewise.LaunchError, match="resolve_neg"):
        double[1, 1](torch.ones(2, dtype=torch.complex64).conj().imag)

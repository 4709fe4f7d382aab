"""A kernel as a PyTorch custom op, with autograd. It runs where the tensors are."""

import math

import torch

from lanewise import cuda


@cuda.jit
def softplus_forward(x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = max(x[i], 0) + math.log1p(math.exp(-abs(x[i])))


@cuda.jit
def softplus_backward(x, dy, dx):
    i = cuda.grid(1)
    if i < x.size:
        dx[i] = dy[i] / (1 + math.exp(-x[i]))


def elementwise(kernel, *inputs):
    out = inputs[0].new_empty(inputs[0].shape)
    kernel.forall(out.numel())(*(x.detach().reshape(-1) for x in inputs), out.view(-1))
    return out


@torch.library.custom_op("example::softplus", mutates_args=())
def softplus(x: torch.Tensor) -> torch.Tensor:
    return elementwise(softplus_forward, x)


@softplus.register_fake
def _(x):
    return x.new_empty(x.shape)


def remember(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def backward(ctx, dy):
    return elementwise(softplus_backward, *ctx.saved_tensors, dy)


softplus.register_autograd(backward, setup_context=remember)

if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(5, 7, dtype=torch.float64, device=device, requires_grad=True)
    torch.testing.assert_close(softplus(x), torch.nn.functional.softplus(x))
    torch.autograd.gradcheck(softplus, x)
    print(f"Values and gradients agree with PyTorch's on the {device}.")

"""Shows each form of the routed feed-forward kernels as Triton compiles it, and which is chosen.

That needs no GPU. With PyTorch and a GPU, the target is that GPU, and each form is also checked
against Triton's own and timed, on routes that are uniform and on routes that are mixed.
"""

from __future__ import annotations

import argparse
from typing import Any

import torch
import triton

from benchmarks.triton_routed_ffn import branch_inside, branch_outside
from lanewise.runtime.triton import internals
from lanewise.runtime.triton.choice import Built, choose
from lanewise.runtime.triton.kernels import Runner, bind

SIZE = 4096


def milliseconds(form: Built, own: Built, grid: tuple[int, ...], given: dict[str, Any]) -> float:
    if form.cost.cannot_launch:
        return float("nan")
    if not own.cost.cannot_launch:
        own.kernel[grid](*given.values())
        wanted = given["out"].clone()
        given["out"].zero_()
        form.kernel[grid](*given.values())
        torch.testing.assert_close(given["out"], wanted, rtol=2e-2, atol=2e-2)
    return triton.testing.do_bench(lambda: form.kernel[grid](*given.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="sm_90", help="where there is no GPU")
    parser.add_argument("--tiles", type=int, nargs=3, default=(128, 128, 32))
    parser.add_argument("--warps", type=int, default=8)
    options, has_gpu = parser.parse_args(), torch.cuda.is_available()
    torch.set_default_device("cuda" if has_gpu else "cpu")
    *matrices, out = torch.randn(6, SIZE, SIZE, dtype=torch.bfloat16) / 8
    routes = torch.zeros(SIZE, dtype=torch.int8), torch.randint(2, (SIZE,), dtype=torch.int8)
    arguments = *matrices, routes[0], out, SIZE, SIZE, *options.tiles
    grid = SIZE // options.tiles[0], SIZE // options.tiles[1], 1

    times = f"{'uniform, ms':>13}{'mixed, ms':>11}" if has_gpu else ""
    print(f"{'':44}{'registers':>10}{'stack':>7}{'shared':>8}{'pipelined':>11}{times}")
    for kernel in branch_outside, branch_inside:
        runner = Runner(kernel)
        device = has_gpu and runner.on_device(internals.current_device())
        variants = device or runner.on_target(options.target)
        call = bind(variants.function, arguments, {"num_warps": options.warps})
        built = variants[call].candidates(variants[call].facts(call))
        print(kernel.__name__)
        for form in built:
            fixes = sorted({x.kind for x in form.form.remarks if x.fixed} - {"invariant"})
            name = (", ".join(fixes) or "as written") if form.form.ttir else "Triton alone"
            usage, mark = form.usage, "*" if form is choose(built) else " "
            row = f"{usage.registers:10}{usage.stack_bytes:7}{usage.shared_bytes:8}"
            row += f"{('no' if form.stalls else 'yes') if form.is_nvidia else '':>11}"
            for route in routes if has_gpu else ():
                row += (
                    f"{milliseconds(form, built[0], grid, call.arguments | {'route': route}):12.3f}"
                )
            print(f"{mark} {name:42}{row}", flush=True)


if __name__ == "__main__":
    main()

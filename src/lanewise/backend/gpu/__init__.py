"""From a kernel to LLVM IR for one GPU thread, written once for both vendors.

- `lowering`, with `divergence`, `warp_ops` and `masks`: IR to IR, until every op is one that the
  hardware has and every mask is an ordinary value.
- `thread`, with `values`, `memory`, `sharing` and `parameters`: that IR as LLVM IR.
- `vendor`: what `backend.nvidia` and `backend.amd` fill in. `code`: what they take and give.

This file imports nothing, so that naming a target or an option does not load the compiler.
"""

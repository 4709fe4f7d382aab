"""`malloc` and `free`, written in PTX, on a heap that is one of the module's variables.

A block's size is a power of two, and its first 16 bytes are the heap's own. The heap starts with
the count of bytes handed out, and then, for each size, the head of a list of freed blocks. A head
is an offset and a count of its changes, which tells a block from the same one freed again.
"""

from __future__ import annotations

from lanewise.frontend.ptx.parser import parse
from lanewise.frontend.ptx.syntax import Module

HEAP_BYTES = 8 * 2**20
"""CUDA's own default."""

_SOURCE = f"""
.version 8.0
.global .align 16 .b8 lanewise_heap[{HEAP_BYTES}];

.func (.param .b64 result) malloc(.param .b64 wanted) {{
    .reg .b64 size, list, head, seen, block, base;
    .reg .b32 order, offset, changes;
    .reg .pred p;
    st.param.b64 [result], 0;
    ld.param.b64 size, [wanted];
    setp.gt.u64 p, size, {HEAP_BYTES};  @p ret;
    add.u64 size, size, 15;  or.b64 size, size, 16;
    bfind.u64 order, size;  add.u32 order, order, 1;  shl.b64 size, 1, order;
    mov.u64 base, lanewise_heap;
    mad.wide.u32 list, order, 8, base;
REUSE:
    ld.relaxed.gpu.global.b64 head, [list];
    mov.b64 {{offset, changes}}, head;
    setp.eq.u32 p, offset, 0;  @p bra EXTEND;
    mad.wide.u32 block, offset, 1, base;
    ld.relaxed.gpu.global.b32 offset, [block+4];
    add.u32 changes, changes, 1;  mov.b64 seen, {{offset, changes}};
    atom.acq_rel.gpu.global.cas.b64 seen, [list], head, seen;
    setp.ne.b64 p, seen, head;  @p bra REUSE;
    bra DONE;
EXTEND:
    ld.relaxed.gpu.global.b64 head, [base];
    add.u64 seen, head, size;
    setp.gt.u64 p, seen, {HEAP_BYTES} - 256;  @p ret;
    atom.global.cas.b64 seen, [base], head, seen;
    setp.ne.b64 p, seen, head;  @p bra EXTEND;
    add.u64 block, base, head;  add.u64 block, block, 256;
    st.global.b32 [block], order;
DONE:
    add.u64 block, block, 16;
    st.param.b64 [result], block;
}}

.func free(.param .b64 given) {{
    .reg .b64 list, head, seen, block, base;
    .reg .b32 order, offset, following, changes;
    .reg .pred p;
    ld.param.b64 block, [given];
    setp.eq.b64 p, block, 0;  @p ret;
    mov.u64 base, lanewise_heap;
    sub.u64 block, block, 16;  sub.u64 seen, block, base;  cvt.u32.u64 offset, seen;
    ld.global.b32 order, [block];
    mad.wide.u32 list, order, 8, base;
PUSH:
    ld.relaxed.gpu.global.b64 head, [list];
    mov.b64 {{following, changes}}, head;
    st.relaxed.gpu.global.b32 [block+4], following;
    add.u32 changes, changes, 1;  mov.b64 seen, {{offset, changes}};
    atom.acq_rel.gpu.global.cas.b64 seen, [list], head, seen;
    setp.ne.b64 p, seen, head;  @p bra PUSH;
}}
"""


def with_heap(module: Module) -> Module:
    """Defines those of the two functions that the module only declares."""
    declared = [module.functions.get(name) for name in ("malloc", "free")]
    if wanted := [function.name for function in declared if function and function.body is None]:
        heap = parse(_SOURCE, "<heap>")
        module.variables += heap.variables
        for name in wanted:
            module.functions[name] = heap.functions[name]
            for instruction in heap.functions[name].instructions:
                instruction.in_library = True
    return module

"""Allocations, addresses and accesses, as LLVM pointers in their address spaces."""

from __future__ import annotations

from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.gpu.code import WIDEST_ACCESS, Embedded
from lanewise.backend.gpu.sharing import Sharing
from lanewise.backend.gpu.values import Values, pointer_type
from lanewise.backend.gpu.vendor import Vendor
from lanewise.backend.llvm.atomics import NATIVE_UPDATES, updated
from lanewise.backend.llvm.writer import Operand
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Value
from lanewise.ir.ops import Allocation, Trait, Vouched
from lanewise.ir.types import CONSTANT, GENERIC, GLOBAL, LOCAL, SHARED, Type

_NATIVE_UPDATES = {**NATIVE_UPDATES, "inc": "uinc_wrap", "dec": "udec_wrap"}
_MATRIX_ALIGNMENT = 128
"""The most that an author's own instruction, such as `wmma.load`, asks of shared memory."""
_NOTHING = Vouched()


def _reads_tables_apart(kernel: Kernel) -> bool:
    """Constant memory serves one address of a warp at a time, and global memory all."""
    uniformity = Uniformity(kernel)
    pointers = (op.operands[0] for op in kernel.body.walk() if op.opcode is ops.LOAD)
    return any(x.type is CONSTANT and not uniformity[x].uniform for x in pointers)


def _padded(size: int | None) -> int:
    """LLVM may read on to the next multiple of an array's alignment."""
    return -(-(size or 1) // WIDEST_ACCESS) * WIDEST_ACCESS


class Memory:
    def __init__(self, values: Values, vendor: Vendor, sharing: Sharing) -> None:
        self._entry = values.f.address.name.strip('@"')
        self.f, self.values, self.vendor, self.sharing = values.f, values, vendor, sharing
        allocating = (op for op in vendor.kernel.body.walk() if op.opcode is ops.ALLOC)
        distinct = {(op.result.type, op.attribute): op for op in allocating}
        for space in vendor.max_bytes:
            self._require_room(space, [op for key, op in distinct.items() if key[0] is space])
        if any(space is CONSTANT for space, _ in distinct) and _reads_tables_apart(vendor.kernel):
            values.spaces[CONSTANT] = vendor.address_spaces[GLOBAL]
        reads_itself = any(
            op.opcode in ops.VERBATIM
            for op in vendor.kernel.body.walk()
            if op.opcode.traits & Trait.READS
        )
        self._shared_alignment = _MATRIX_ALIGNMENT if reads_itself else WIDEST_ACCESS
        self._allocations = {key: self._define(*key, n) for n, key in enumerate(distinct)}

    def _require_room(self, space: Type, allocating: list[Op]) -> None:
        sizes = {op: _padded(op.attribute.size) for op in allocating if op.attribute.size}
        total, limit = sum(sizes.values()), self.vendor.max_bytes[space]
        if total > limit and space is CONSTANT:
            self.values.spaces[CONSTANT] = self.vendor.address_spaces[GLOBAL]
        elif total > limit:
            raise CompileError(
                f"the kernel needs {total} bytes of {space.name} memory, "
                f"and {self.vendor.target} has room for {limit}",
                "Make the arrays smaller"
                + (", or use dynamic shared memory." if space is SHARED else "."),
                max(sizes, key=sizes.__getitem__).location,
            )

    def _define(self, space: Type, allocation: Allocation, number: int) -> Operand:
        f, element, size = self.f, self.values.element(space), allocation.size
        where, type = f"addrspace({self.values.spaces[space]})", f"[{_padded(size)} x i8]"
        if space is LOCAL:
            with f.filling(f.prologue):
                return f.value(element, f"alloca {type}, align {WIDEST_ACCESS}, {where}")
        name = f"@lanewise_{space.name}{number}_{self._entry}"
        if size is None:
            # One name for all, or LLVM would take them for different bytes.
            name, text = "@lanewise_dynamic", f"external {where} global [0 x i8]"
        elif allocation.data is not None:
            data = allocation.data.ljust(_padded(size), b"\0").hex("\\")
            text = f'internal {where} constant {type} c"\\{data}"'
        else:
            text = f"internal {where} global {type} undef"
        alignment = self._shared_alignment if space is SHARED else WIDEST_ACCESS
        f.module.declarations[name] = f"{name} = {text}, align {alignment}"
        return Operand(element, name)

    def variable(self, variable: Embedded) -> Operand:
        """One of the module's, which the host may write. Kernels that are linked share it."""
        spaces, name = self.vendor.address_spaces, f'@"{variable.name}"'
        space = spaces[CONSTANT if variable.space == "const" else GLOBAL]
        data = variable.initial.ljust(variable.size, b"\0") if variable.initial else b""
        contents = 'c"\\{}"'.format(data.hex("\\")) if data else "zeroinitializer"
        self.f.module.declarations[name] = (
            f"{name} = {self.vendor.variable_linkage} addrspace({space}) externally_initialized "
            f"global [{variable.size} x i8] {contents}, align {variable.alignment}"
        )
        return Operand(pointer_type(space), name)

    def emit(self, op: Op) -> Operand | None:
        match op.opcode:
            case ops.ALLOC:
                return self._allocations[op.result.type, op.attribute]
            case ops.OFFSET:
                return self._offset(*op.operands)
            case ops.BITCAST:
                return self._cast(self.values.get(op.operands[0]), op.result.type)
            case ops.LOAD:
                return self._load(op.operands[0], op.result.type, op.attribute or _NOTHING)
        if op.operands[0].type is CONSTANT:
            raise CompileError("cannot write to constant memory", location=op.location)
        if op.opcode is ops.ATOMIC:
            return self._atomic(op)
        pointer, value = op.operands
        self._store(pointer, self.values.get(value), value.type, op.attribute or _NOTHING)
        return None

    def _offset(self, base: Value, by: Value) -> Operand:
        pointer = self.values.get(base)
        is_short = base.type in (SHARED, LOCAL)
        offset = self.values.get(by, "i32") if is_short else self.values.offset(by)
        return self.f.value(pointer.element, f"getelementptr i8, {pointer}, {offset}")

    def _cast(self, x: Operand, to: Type) -> Operand:
        """The bits of a pointer are its generic address."""
        f = self.f
        if x.element.startswith("ptr"):
            x = f.cast("addrspacecast", x, "ptr")
        else:
            x = f.pointer(f.cast("bitcast", x, "i64"))
        if to.kind == "pointer":
            return f.cast("addrspacecast", x, self.values.element(to))
        return f.cast("bitcast", f.cast("ptrtoint", x, "i64"), self.values.element(to))

    def _volatile(self, pointer: Value, vouched: Vouched = _NOTHING) -> str:
        return "volatile " if vouched.volatile or self.sharing.is_volatile(pointer) else ""

    def _place(self, pointer: Value, type: Type, vouched: Vouched) -> str:
        unsure = self.vendor.options.misaligned and pointer.type in (GLOBAL, GENERIC)
        alignment = max(1 if unsure else type.size, vouched.alignment)
        return f"{self.values.get(pointer)}, align {alignment}"

    def _load(self, pointer: Value, type: Type, vouched: Vouched = _NOTHING) -> Operand:
        element = "ptr" if type.kind == "pointer" else self.values.element(type)
        volatile, place = self._volatile(pointer, vouched), self._place(pointer, type, vouched)
        is_fixed = (
            vouched.read_only
            or pointer.type is CONSTANT
            or (pointer.type is GLOBAL and self.sharing.is_fixed(pointer))
        )
        hint = ", !invariant.load !{}" if is_fixed and not volatile else ""
        loaded = self.f.value(element, f"load {volatile}{element}, {place}{hint}")
        if pointer.type in (LOCAL, SHARED) and type.kind != "float":
            # Fresh memory holds anything, whereas a branch on LLVM's `undef` may do anything.
            loaded = self.f.freeze(loaded)
        return self._cast(loaded, type) if type.kind == "pointer" else loaded

    def _store(
        self, pointer: Value, value: Operand, type: Type, vouched: Vouched = _NOTHING
    ) -> None:
        value = self._cast(value, GENERIC) if type.kind == "pointer" else value
        volatile, place = self._volatile(pointer, vouched), self._place(pointer, type, vouched)
        self.f.do(f"store {volatile}{value}, {place}")

    def _atomic(self, op: Op) -> Operand:
        f, kind, pointer, type = self.f, op.attribute, op.operands[0], op.result.type
        address, *operands = map(self.values.get, op.operands)
        if pointer.type is LOCAL:
            old = self._load(pointer, type)
            self._store(pointer, updated(f, kind, old, *operands), type)
            return old
        scope = self.vendor.scopes["block" if pointer.type is SHARED else "device"]
        order, volatile = f'syncscope("{scope}") monotonic', self._volatile(pointer)
        element, word = operands[0].element, f"i{type.bits}"
        if kind in _NATIVE_UPDATES:
            text = f"atomicrmw {volatile}{_NATIVE_UPDATES[kind]} {address}, {operands[0]} {order}"
            return f.value(element, text)

        def swap(expected: Operand, new: Operand) -> Operand:
            text = f"cmpxchg {volatile}{address}, {expected}, {new} {order} monotonic"
            return f.value(word, f"extractvalue {f.value(f'{{{word}, i1}}', text)}, 0")

        if kind == "cas" and type.kind == "int":
            return swap(*operands)
        with f.loop() as done:
            seen = f.value(word, f"load atomic {word}, {address} {order}, align {type.size}")
            old = f.cast("bitcast", seen, element)
            new = f.cast("bitcast", updated(f, kind, old, *operands), word)
            f.jump_if(f.compare("eq", new, seen), done)
            f.jump_if(f.compare("eq", swap(seen, new), seen), done)
        return old

"""For NVIDIA's targets: instructions that stay as their author wrote them.

Those are the ones that the IR could only emulate, and those that nothing here models.
"""

from __future__ import annotations

from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.instructions.conversions import TO_WHOLE
from lanewise.frontend.ptx.instructions.memory import CACHE_HINTS, ORDERS, SCOPES
from lanewise.frontend.ptx.machine import Machine
from lanewise.frontend.ptx.packed_floats import NARROW_TYPES
from lanewise.frontend.ptx.special_registers import SIMULATED
from lanewise.frontend.ptx.step import Step, Unmodelled, execute
from lanewise.frontend.ptx.syntax import (
    Address,
    Group,
    Immediate,
    Instruction,
    Negated,
    Operand,
    Register,
    Symbol,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value
from lanewise.ir.ops import Opcode
from lanewise.ir.rounding import DIRECTIONS
from lanewise.ir.types import GENERIC, GLOBAL, I8, I16, I32, SHARED

_BY_OPCODE = {
    **dict.fromkeys(("prmt", "lop3", "shf", "bfind", "fns", "bmsk", "szext", "testp"), ops.PTX),
    **dict.fromkeys(("dp4a", "dp2a", "sad", "mul24", "mad24", "createpolicy"), ops.PTX),
    **dict.fromkeys(("mma", "movmatrix"), ops.PTX_WARP),
    **dict.fromkeys(("ldmatrix", "prefetch", "prefetchu", "applypriority"), ops.PTX_READ),
    **dict.fromkeys(("stmatrix", "cp", "mbarrier", "discard"), ops.PTX_WRITE),
    "pmevent": ops.PTX_ORDER,
}
_WMMA = {"load": ops.PTX_READ, "mma": ops.PTX_WARP, "store": ops.PTX_WRITE}
_ACCESSES = {"ld": ops.PTX_READ, **dict.fromkeys(("st", "atom", "red"), ops.PTX_WRITE)}
_SPECIAL_ACCESS = {*CACHE_HINTS, *ORDERS, *SCOPES, "L2::cache_hint", "mmio"}
_SPECIAL_ATOMIC = {*NARROW_TYPES, "v2", "v4"}
_SPECIAL_ARITHMETIC = {
    *("ftz", "approx", "full", "sat", "relu", "tf32"),
    *(*DIRECTIONS, *TO_WHOLE, *NARROW_TYPES),
}
_ARITHMETIC = {
    *("add", "sub", "mul", "mad", "fma", "div", "neg", "abs", "min", "max", "cvt"),
    *("setp", "set", "slct", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh"),
}
_POINTERS = {"global": GLOBAL, "shared": SHARED, "generic": GENERIC}
_TAKES_ANY_SPACE = ("ld.", "st.", "atom.", "red.", "wmma.")


def execute_or_keep(machine: Machine, instruction: Instruction) -> None:
    step, emitted = Step(machine, instruction), len(machine.builder.region.ops)
    if opcode := _kept_as(step):
        _Template(step).emit(opcode)
        return
    try:
        execute(step)
    except Unmodelled:
        step.undo_writes()
        del machine.builder.region.ops[emitted:]
        machine.unmodelled.add(_Template(Step(machine, instruction)).emit(ops.PTX_WRITE))


def _kept_as(s: Step) -> Opcode | None:
    name, modifiers, operands = s.opcode, set(s.modifiers), s.instruction.operands
    if name in _BY_OPCODE:
        return _BY_OPCODE[name]
    if name in _ACCESSES:
        special = modifiers & _SPECIAL_ACCESS - {"nc", "weak"}
        special |= modifiers & _SPECIAL_ATOMIC if name in ("atom", "red") else set()
        is_private = modifiers & {"local", "const", "param"}
        return _ACCESSES[name] if special and not is_private and not s.machine.checks else None
    match name:
        case "wmma":
            return next((_WMMA[x] for x in modifiers if x in _WMMA), None)
        case "fence":
            return ops.PTX_ORDER if "proxy" in modifiers or "sc" not in modifiers else None
        case "bar" | "barrier":
            counts_threads = len(operands) > (3 if "red" in modifiers else 1)
            return ops.PTX_ORDER if counts_threads else None
        case "shfl" if "sync" in modifiers and len(operands) == 5:
            # The IR's shuffle spans the whole warp, and has one result.
            control = s.read(3, I32).number
            is_whole = control == (0 if "up" in modifiers else 31)
            return None if is_whole and len(s.items(0)) == 1 else ops.PTX_ORDER
        case "mov" | "cvt" if any(isinstance(x, Symbol) and x.name in SIMULATED for x in operands):
            return ops.PTX_ORDER
        case "add" | "sub" | "mul" | "fma" if "f32" in modifiers:
            # `floats` keeps their `.ftz` and `.sat` itself, after it has fused them.
            return ops.PTX if modifiers.intersection(DIRECTIONS) else None
        case "min" | "max" if "NaN" in modifiers:
            return ops.PTX
        case "bfe" | "bfi" if not all(isinstance(x, Immediate) for x in operands[-2:]):
            return ops.PTX
        case "cvt" if modifiers in ({"rzi", "s32", "f32"}, {"rzi", "u32", "f32"}):
            return None
        case "mul" if "hi" in modifiers and modifiers & {"s64", "u64"}:
            return ops.PTX
    return ops.PTX if modifiers & _SPECIAL_ARITHMETIC and name in _ARITHMETIC else None


class _Template:
    """An instruction's text, with `$n` in place of each register."""

    def __init__(self, s: Step) -> None:
        self.s, self.instruction = s, s.instruction
        self.results = self.instruction.writes()
        self.operands: list[Value] = []
        self.pointers: list[Value] = []

    def emit(self, opcode: Opcode) -> Op:
        s, instruction = self.s, self.instruction
        first = int(instruction.has_destination)
        # Pointers come first among an op's operands.
        places = [x for x in instruction.operands if _is_place(x)]
        self.pointers = [self.pointer(place) for place in places]
        self.operands = self.pointers.copy()
        parts = [self.text(x, n < first) for n, x in enumerate(instruction.operands)]
        text = f"{instruction.name.replace('$', '$$')} {', '.join(parts)};"
        if instruction.accumulates:
            moves = (
                f"mov.b{x.type.bits} ${n}, {self.text(x, False)}; "
                for n, x in enumerate(self.results)
            )
            text = "".join(moves) + text
        if opcode in (ops.PTX_READ, ops.PTX_WRITE) and not places:
            opcode = ops.PTX_ORDER
        elif opcode is ops.PTX and len(self.results) != 1:
            opcode = ops.PTX_WARP
        types = [I16 if s.held(x) is I8 else s.held(x) for x in self.results]
        made = s.builder.append(opcode, self.operands, types, text)
        for register, value in zip(self.results, made.results, strict=True):
            s.write(register, s.convert(value, s.held(register)))
        return made

    def pointer(self, place: Operand) -> Value:
        s, space = self.s, self.s.space()
        if space not in _POINTERS or "shared::cluster" in s.modifiers:
            raise s.unmodelled()
        access = accesses.Access(space)
        address = s.address(place)
        return s.builder.append(accesses.POINTER, [address], [_POINTERS[space]], access).result

    def text(self, operand: Operand, is_written: bool) -> str:
        match operand:
            case Group(items, brackets):
                parts = [self.text(item, is_written) for item in items]
                return "|".join(parts) if brackets == "|" else ", ".join(parts).join(brackets)
            case Address(Group() as coordinates):
                return self.text(coordinates, False)
            case Address() if _is_place(operand):
                place = self.operands.index(self.pointers.pop(0))
                return f"[${len(self.results) + place}]"
            case Register() if is_written:
                return f"${self.results.index(operand)}"
            case Immediate(int(bits), 32 | 64 as width):
                return f"0{'f' if width == 32 else 'd'}{bits:0{width // 4}X}"
            case Immediate(number):
                return repr(number)
            case Negated(predicate):
                return f"!{self.text(predicate, False)}"
            case Symbol(name) if name[0] == "%" or name in ("_", "WARP_SZ"):
                return name.replace("$", "$$")
        value = self.s.read_as_is(operand)
        self.operands.append(self.s.convert(value, I16) if value.type is I8 else value)
        return f"${len(self.results) + len(self.operands) - 1}"


def _is_place(operand: Operand) -> bool:
    return isinstance(operand, Address) and operand.in_brackets and type(operand.base) is not Group


def name_spaces(body: Region) -> None:
    """Once pointers are resolved, a generic access whose space has come to light says so."""
    for op in body.walk():
        if op.opcode in (ops.PTX_READ, ops.PTX_WRITE) and op.attribute.startswith(_TAKES_ANY_SPACE):
            (pointer,) = op.operands[0].made_by(ops.COPY)
            typed = pointer.made_by(ops.BITCAST)
            if pointer.type is GENERIC and typed and typed[0].type in (GLOBAL, SHARED):
                op.operands[0] = typed[0]
                op.attribute = op.attribute.replace(" ", f".{typed[0].type.name} ", 1)

"""Runs a stretch of code that has no barrier on one warp, in lockstep under a mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.backend.cpu.atomics import emit_atomic, emit_tally
from lanewise.backend.cpu.checks import emit_check
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.cpu.loads import emit_load
from lanewise.backend.cpu.opcodes import LOAD_RUN, PREFETCH, STORE_RUN, STREAM, TALLY
from lanewise.backend.cpu.pure import emit_pure
from lanewise.backend.cpu.runs import emit_load_run, emit_store_run
from lanewise.backend.cpu.stores import emit_prefetch, emit_store
from lanewise.backend.cpu.trace import emit_trace
from lanewise.backend.cpu.variables import Variable, assign_all
from lanewise.backend.cpu.warp_ops import emit_warp_op
from lanewise.backend.llvm.writer import Operand, i64
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value

# A loop that is sure to end within this many ops leaves polling to the loop around it.
_MAX_UNPOLLED_WORK = 1 << 14
MAX_UNPOLLED_PASSES = 1 << 16
"""A loop of no more short passes polls only once it has ended."""
_MAX_BRIEF_PASS = 1 << 10
_OPS_PER_BASIC_BLOCK = 64


def emit_ops(lanes: Lanes, stretch: Sequence[Op]) -> None:
    f = lanes.f
    for number, op in enumerate(stretch, 1):
        # Instruction selection is quadratic in a basic block's length. Any clean-up joins them.
        if number % _OPS_PER_BASIC_BLOCK == 0:
            f.begin(f.label())
        if op.opcode.pure:
            lanes.held[op.result] = emit_pure(lanes, op)
        elif op.opcode in _EMITTERS:
            _EMITTERS[op.opcode](lanes, op)
        elif op.opcode is ops.ACTIVEMASK:
            lanes.bind(op.result, f.resize(lanes.active, "i64"))
        elif op.opcode is ops.TRAP:
            lanes.frame.fault(op, lanes.first(lanes.active), i64(0), i64(0))
        elif op.opcode is ops.FENCE and op.attribute != "block":
            f.do("fence seq_cst")
        elif op.opcode is ops.SLEEP and op.operands[0].number != 0:
            # It may be waiting for a block whose thread has no core.
            f.call("i32", "sched_yield")
            lanes.frame.spend(i64(_MAX_UNPOLLED_WORK))
        elif op.opcode not in (ops.FENCE, ops.SYNCWARP, ops.SLEEP):
            emit_warp_op(lanes, op)


def work_per_pass(lanes: Lanes, region: Region) -> int:
    """An estimate in ops, without the loops that account for themselves."""
    total = len(region.ops)
    for op in region.ops:
        if op.opcode is ops.IF:
            total += sum(work_per_pass(lanes, arm) for arm in op.regions)
        elif op.opcode is ops.LOOP:
            total += _bounded_work(lanes, op) or 0
    return total


def _most_passes(lanes: Lanes, loop: Op) -> int:
    return lanes.spreads.ranges[loop.regions[0].arguments[0]].high + 1


def _bounded_work(lanes: Lanes, loop: Op) -> int | None:
    work = _most_passes(lanes, loop) * work_per_pass(lanes, loop.regions[0])
    return work if work <= _MAX_UNPOLLED_WORK else None


def _print(lanes: Lanes, op: Op) -> None:
    pickers = [lanes.picker(operand) for operand in op.operands]
    with lanes.each_lane() as lane:
        lanes.frame.print(op, [pick(lane) for pick in pickers])


def _bind_all(lanes: Lanes, variables: list[Variable]) -> None:
    lanes.held.update({variable.value: variable.read() for variable in variables})


def _branch(lanes: Lanes, op: Op) -> None:
    f, condition = lanes.f, op.operands[0]
    results = [Variable(lanes, result) for result in op.results]

    def run(arm: Region, where: Operand | None) -> None:
        emit_ops(lanes, arm.ops[:-1])
        assign_all(results, arm.yielded, where)

    then, otherwise = op.regions
    if lanes.spreads[condition].uniform:
        # An arm that ends in a check is the second try of one that failed.
        is_retry = len(then.ops) == 1 and [x.opcode for x in otherwise.ops[-2:-1]] == [ops.CHECK]
        with f.block() as merge:
            with f.when(f.invert(lanes.scalar(condition)), rarely=is_retry):
                run(otherwise, None)
                f.jump(merge)
            run(then, None)
    else:
        # An arm that only yields can do so for everyone first, and be overwritten in part.
        bits = lanes.bits(condition)
        arms = sorted([(then, bits), (otherwise, f.invert(bits))], key=lambda x: len(x[0].ops) > 1)
        for arm, chosen in arms:
            mask, where = lanes.among_active(chosen), None if arm is arms[0][0] else chosen
            if len(arm.ops) == 1:
                run(arm, where)
                continue
            with f.when(lanes.any(mask)), lanes.only(mask):
                run(arm, where)
    _bind_all(lanes, results)


def counts(lanes: Lanes, count: Value) -> Operand:
    return lanes.low_halves(count) if lanes.fits_32_bits(count) else lanes.vector(count)


def finished(lanes: Lanes, passes: Operand, counts: Operand) -> Operand:
    """The lanes that have run their count of passes."""
    f = lanes.f
    done = f.splat(f.resize(passes, counts.element), lanes.width)
    return lanes.to_bits(f.compare("sge", done, counts))


class _Loop:
    """A lane's results are set as it leaves, so the carried values need no mask."""

    def __init__(self, lanes: Lanes, op: Op) -> None:
        self.lanes, self.f, self.op = lanes, lanes.f, op
        self.results = [Variable(lanes, result) for result in op.results]
        self.remaining = self.f.variable(lanes.active) if lanes.spreads.splits_warp(op) else None
        self.end = ""

    def emit(self) -> None:
        lanes, f, body, count = self.lanes, self.f, self.op.regions[0], self.op.operands[0]
        index, *values = body.arguments
        carried = [Variable(lanes, value) for value in values]
        assign_all(carried, self.op.operands[1:])
        uneven = None if lanes.spreads[count].uniform else counts(lanes, count)
        least = f.resize(f.reduce("smin", uneven), "i64", True) if uneven else lanes.scalar(count)

        work = work_per_pass(lanes, body) if _bounded_work(lanes, self.op) is None else 0
        is_brief = _most_passes(lanes, self.op) <= MAX_UNPOLLED_PASSES and work <= _MAX_BRIEF_PASS
        passes = f.variable(i64(0))

        with lanes.only(lanes.active), f.counting(i64(0)) as (number, self.end):
            f.store(passes, number)
            lanes.bind(index, number)
            _bind_all(lanes, carried)
            self.refresh_mask()
            if count.number != ops.FOREVER:
                with f.when(f.compare("sge", number, least)):
                    self.leave(uneven and finished(lanes, number, uneven), values)
                self.refresh_mask(bool(uneven))
            stretch: list[Op] = []
            for op in body.ops[:-1]:
                if op.opcode is ops.BREAK_IF:
                    emit_ops(lanes, stretch)
                    self.break_if(op.operands[0], op.operands[1:])
                    stretch = []
                else:
                    stretch.append(op)
            emit_ops(lanes, stretch)
            assign_all(carried, body.yielded)
            if work and not is_brief:
                lanes.frame.spend(i64(work))
        if work and is_brief:
            lanes.frame.spend(f.binary("mul", f.load("i64", passes), work))
        _bind_all(lanes, self.results)

    def refresh_mask(self, changed: bool = True) -> None:
        if self.remaining and changed:
            self.lanes.active = self.f.load(self.lanes.everyone.element, self.remaining)

    def break_if(self, condition: Value, values: Sequence[Value]) -> None:
        if self.lanes.spreads[condition].uniform:
            with self.f.when(self.lanes.scalar(condition)):
                self.leave(None, values)
        else:
            self.leave(self.lanes.bits(condition), values)
            self.refresh_mask()

    def leave(self, chosen: Operand | None, values: Sequence[Value]) -> None:
        """Takes the chosen lanes out of the loop; None chooses all."""
        lanes, f = self.lanes, self.f
        if chosen is None or self.remaining is None:
            assign_all(self.results, values, self.remaining and lanes.active)
            f.jump(self.end)
            return
        leaving = lanes.among_active(chosen)
        with f.when(lanes.any(leaving)):
            assign_all(self.results, values, leaving)
            f.jump_if(f.compare("eq", f.update(self.remaining, "xor", leaving), 0), self.end)


_EMITTERS: dict[ops.Opcode, Callable[[Lanes, Op], None]] = {
    ops.LOAD: emit_load,
    ops.STORE: emit_store,
    STREAM: emit_store,
    LOAD_RUN: emit_load_run,
    STORE_RUN: emit_store_run,
    TALLY: emit_tally,
    ops.CHECK: emit_check,
    ops.ATOMIC: emit_atomic,
    ops.PRINT: _print,
    ops.TRACE: emit_trace,
    PREFETCH: emit_prefetch,
    ops.IF: _branch,
    ops.LOOP: lambda lanes, op: _Loop(lanes, op).emit(),
}

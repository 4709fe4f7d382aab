"""Turns the body of a function that calls itself into a loop, with a stack in local memory.

Each pass runs the body for the top frame, as far as its next call or its end. A frame's state is
zero while it runs, and minus a call's number once it has made that call. When the call returns, the
state is that number, and the next pass skips all code until it comes to that call.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from lanewise.errors import CompileError
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.expression import Expr, apply, select
from lanewise.ir.nodes import Op, Region, Value
from lanewise.ir.ops import Allocation, Opcode, Trait
from lanewise.ir.types import BOOL, I64, LOCAL, Type

MAX_DEPTH = 256
CALL = Opcode("call", ("...",), "T", Trait.OBSERVABLE, False, None, False, False, None)
"""Its attribute says of which function."""
_SLOT_BYTES = 8


def run_with_stack(emit: Emitter, owner: Hashable, body: Region, given: list[Value]) -> list[Value]:
    """Calls the function whose parameters are the region's arguments, and gives what it yields."""
    for op in body.walk():
        if op.opcode.traits & Trait.CONVERGENT:
            what = "a barrier or a warp operation"
        elif op.opcode is ops.ALLOC and op.result.type is LOCAL:
            what = "a local array"
        elif op.opcode is CALL and op.attribute != owner:
            what = "a call to a second recursive function that calls it"
        else:
            continue
        raise CompileError(f"a recursive function cannot have {what}", "Move it out.", op.location)
    return _Unwinder(emit, body).run(given)


class _Unwinder:
    def __init__(self, emit: Emitter, body: Region) -> None:
        self.emit, self.body = emit, body
        self.numbers = {op: n for n, op in enumerate(body.walk(), 1) if op.opcode is CALL}
        self.results = [Value(value.type) for value in body.yielded]
        self.inside = {
            *body.arguments,
            *(x for op in body.ops for x in (*op.results, *op.defined())),
        }
        self.users: dict[Value, set[Op]] = defaultdict(set)
        for op in body.walk():
            for operand in op.operands:
                self.users[operand].add(op)
        self.slots: dict[object, int] = {}
        self.held: dict[Value, Value] = {}
        self.stack = emit.append(ops.ALLOC, [], [LOCAL])
        self.depth = Expr(emit, i64(0))

    def run(self, given: list[Value]) -> list[Value]:
        emit = self.emit
        self.enter(given, above=0)
        with emit.inside(loop_region([i64(0)])) as one_pass:
            self.depth = Expr(emit, one_pass.arguments[1])
            self.region(self.body, self.results)
            state = self.state()
            emit.effect(ops.BREAK_IF, (state | self.depth).equals(0).value, i64(0))
            self.store("state", (0 - state).value)
            emit.effect(ops.YIELD, select(state < 0, self.depth + 1, self.depth - 1).value)
        emit.loop(i64(ops.FOREVER), [i64(0)], one_pass)
        self.depth = Expr(emit, i64(0))
        results = [self.load(result, result.type).value for result in self.results]
        size = len(self.slots) * MAX_DEPTH * _SLOT_BYTES
        self.stack.attribute = Allocation(len(emit.allocations), "the call stack", size)
        emit.allocations[self.stack] = self.stack.attribute
        return results

    # Frames

    def address(self, key: object, above: int) -> Expr:
        first = self.slots.setdefault(key, len(self.slots)) * MAX_DEPTH + above
        return apply(
            ops.OFFSET, Expr(self.emit, self.stack.result), (self.depth + first) * _SLOT_BYTES
        )

    def load(self, key: object, type: Type, above: int = 0) -> Expr:
        loaded = self.address(key, above).convert(ops.LOAD, I64 if type is BOOL else type)
        return loaded.equals(1) if type is BOOL else loaded

    def store(self, key: object, value: Value, above: int = 0) -> None:
        stored = self.emit.value(ops.ZEXT, value, type=I64) if value.type is BOOL else value
        self.emit.effect(ops.STORE, self.address(key, above).value, stored)

    def state(self) -> Expr:
        return self.load("state", I64)

    def get(self, value: Value) -> Value:
        if value in self.inside and value not in self.held:
            self.held[value] = self.load(value, value.type).value
        return self.held.get(value, value)

    def assign(self, keys: Sequence[object], values: Sequence[Value], above: int = 0) -> None:
        for key, value in zip(keys, [*map(self.get, values)], strict=True):
            self.store(key, value, above)

    def enter(self, arguments: list[Value], above: int) -> None:
        self.assign([*self.body.arguments, "state"], [*arguments, i64(0)], above)

    # Code

    @contextmanager
    def running(self, stretch: Sequence[Op] = ()) -> Iterator[None]:
        """Runs the ops and then the caller's code, unless the frame is passing over them."""
        with self.emit.when(self.state().equals(0).value):
            self.held, within = {}, {inner for op in stretch for inner in op.walk()}
            for op in stretch:
                own = op.defined()
                for operand in (x for inner in op.walk() for x in inner.operands if x not in own):
                    self.get(operand)
                self.emit.copy(op, self.held)
                later = [result for result in op.results if not self.users[result] <= within]
                self.assign(later, later)
            yield

    def region(self, region: Region, results: list[Value]) -> None:
        stretch: list[Op] = []
        for op in region.ops[:-1]:
            calls = [self.numbers[inner] for inner in op.walk() if inner.opcode is CALL]
            if op.opcode is ops.BREAK_IF:
                self.break_if(stretch, op, results)
            elif op.opcode is CALL:
                self.call(stretch, op)
            elif calls:
                self.construct(stretch, op, calls)
            else:
                stretch.append(op)
                continue
            stretch = []
        with self.running(stretch):
            if region is self.body or not region.arguments:
                self.assign(results, region.yielded)
            else:
                following = self.emit.value(ops.ADD, self.get(region.arguments[0]), i64(1))
                self.assign(region.arguments, [following, *region.yielded])

    def call(self, stretch: list[Op], op: Op) -> None:
        emit, number = self.emit, self.numbers[op]
        emit.location = op.location
        with self.running(stretch):
            problem = f"RecursionError: calls are nested over {MAX_DEPTH} deep"
            emit.trap_if(self.depth.equals(MAX_DEPTH - 1).value, problem)
            self.enter(op.operands, above=1)
            self.store("state", i64(-number))
        with emit.when(self.state().equals(number).value):
            for result, returned in zip(op.results, self.results, strict=True):
                self.store(result, self.load(returned, result.type, above=1).value)
            self.store("state", i64(0))

    def break_if(self, stretch: list[Op], op: Op, results: list[Value]) -> None:
        with self.running(stretch):
            self.assign([op, *results], op.operands)
        self.emit.effect(ops.BREAK_IF, (self.state().equals(0) & self.load(op, BOOL)).value)

    def construct(self, stretch: list[Op], op: Op, calls: list[int]) -> None:
        emit, (steering, *initial), first = self.emit, op.operands, op.regions[0]
        with self.running(stretch):
            self.assign([op], [steering])
            if op.opcode is ops.LOOP:
                self.assign(first.arguments, [i64(0), *initial])
        state = self.state()
        with emit.when((state.equals(0) | (state > calls[0] - 1) & (state < calls[-1] + 1)).value):
            if op.opcode is ops.LOOP:
                self.loop(op)
                return
            arms = Region(), Region()
            for old, new in zip(op.regions, arms, strict=True):
                with emit.inside(new):
                    self.region(old, op.results)
                    emit.effect(ops.YIELD)
            emit.branch(self.load(op, BOOL).value, *arms)

    def loop(self, op: Op) -> None:
        emit, (number, *carried) = self.emit, op.regions[0].arguments
        with emit.inside(loop_region([])) as body:
            with self.running():
                self.assign(op.results, carried)
            is_done = ~(self.load(number, I64) < self.load(op, I64))
            emit.effect(ops.BREAK_IF, (self.state().equals(0) & is_done).value)
            self.region(op.regions[0], op.results)
            emit.effect(ops.BREAK_IF, (self.state() < 0).value)
            emit.effect(ops.YIELD)
        emit.loop(i64(ops.FOREVER), [], body)

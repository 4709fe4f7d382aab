"""The native code that spreads a launch's blocks over threads.

The caller starts alone, holding the GIL, so a small launch costs no more than a call. At its first
poll it lets go of the GIL and wakes the pool. Threads take chunks of blocks in order, so a block
may wait for an earlier one. A second launch that finds the pool busy goes on alone until it is
free.

A launch like a brief one before it wakes the pool at once, and gives each thread the same range of
blocks as then, whose data may still be in its caches. A thread that has finished helps the others.
"""

from __future__ import annotations

import time

from lanewise.backend.cpu.abi import PADDING, Worker
from lanewise.backend.llvm.writer import Function, Module, Operand, i64, literal
from lanewise.runtime.cpu.jobs import (
    NULL,
    count_heat,
    holding_gil,
    increase,
    is_null,
    latest,
    lower_limit,
    report,
    take_gil,
)
from lanewise.runtime.cpu.records import SHARE_WORDS, Code, Job, Pool, Share

_FUEL = 1 << 18
# After a fault, earlier blocks run on for this many polls, so that the first fault is reported.
_GRACE = 1 << 12
_WAIT_MICROSECONDS = 50_000
_ALIGNMENT = 64
_SPINS = 400
_UNPOLLED_WORK_PER_POLL = 1 << 22
_LEAST_SHARE = 1 << 15


class Threads:
    def __init__(self, module: Module, pool_address: int) -> None:
        self.module = module
        self.pool = Operand("ptr", f"inttoptr (i64 {pool_address} to ptr)")
        self.work = self._work()
        self.check_signals = self._check_signals()
        self.fault = self._fault()
        self.poll = self._poll(self._helper(self._helper_poll()))
        self.print = self._print()

    def _function(self, name: str, result: str, *parameters: str) -> Function:
        return Function(self.module, f"lanewise.{name}", result, parameters)

    def _helper_record(self, f: Function, number: Operand) -> Operand:
        first = Pool.HELPERS.address(f, self.pool)
        return f.index(first, "i64", f.binary("mul", number, SHARE_WORDS))

    def _share(self, f: Function, job: Operand, number: Operand) -> Operand:
        """The caller's is number zero."""
        helper = self._helper_record(f, f.binary("sub", number, 1))
        return f.select(f.compare("eq", number, 0), Job.CALLER.get(f, job, "ptr"), helper)

    def _work(self) -> Operand:
        """Runs chunks until none is left. Gives false if there is no memory to do so."""
        f = self._function("work", "i1", "ptr")
        (worker,) = f.parameters
        job = Worker.JOB.get(f, worker, "ptr")
        Share.GRACE.set(f, worker, i64(_GRACE))
        Share.BLOCK.set(f, worker, i64(-1))
        memory, room = f.variable(NULL), f.variable(i64(-1))
        with f.counting(i64(0)) as (turn, end):
            ranges = Job.RANGES.get(f, job)
            f.jump_if(f.compare("eq", turn, ranges), end)
            number = f.binary("urem", f.binary("add", Share.NUMBER.get(f, worker), turn), ranges)
            owner = self._share(f, job, number)
            with f.loop() as taken:
                # Hot code may arrive at any time, and need more memory.
                entry = f.pointer(latest(f, Job.ENTRY, job))
                _make_room(f, worker, latest(f, Job.SCRATCH_BYTES, job), memory, room)
                chunk = Job.CHUNK.get(f, job)
                first = f.atomic("add", Share.NEXT.address(f, owner), chunk)
                limit = f.intrinsic("smin", Share.END.get(f, owner), _limit(f, job))
                f.jump_if(f.compare("sge", first, limit), taken)
                Share.FIRST.set(f, worker, first)
                last = f.intrinsic("smin", f.binary("add", first, chunk), limit)
                f.jump_if(f.call("i1", entry, worker, first, last), end)
        f.call("void", "free", f.load("ptr", memory))
        f.finish(literal("i1", 1))
        return f.address

    def _fault(self) -> Operand:
        f = self._function("fault", "void", "ptr", *["i64"] * 5)
        worker, *details = f.parameters
        for offset, detail in enumerate(details):
            Share(Share.SITE + offset).set(f, worker, detail)
        grids = Share.GRID.address(f, worker), Worker.GRID_X.address(f, worker)
        f.call("ptr", "memcpy", *grids, i64(3 * 8))
        lower_limit(f, Worker.JOB.get(f, worker, "ptr"), Share.BLOCK.get(f, worker))
        f.finish()
        return f.address

    def _print(self) -> Operand:
        f = self._function("print", "i1", "ptr", "ptr", "i64")
        worker, words, count = f.parameters
        job = Worker.JOB.get(f, worker, "ptr")
        with holding_gil(f, job):
            report(f, job, words, count)
        f.finish(f.compare("slt", _limit(f, job), 0))
        return f.address

    def _check_signals(self) -> Operand:
        """Takes the GIL only now and then, as another thread may be slow to give it up."""
        f = self._function("check_signals", "void", "ptr")
        (job,), clock = f.parameters, f.stack("i64", 2)
        f.call("i32", "clock_gettime", literal("i32", time.CLOCK_MONOTONIC), clock)
        sixteenths = f.binary("lshr", f.load("i64", f.index(clock, "i64", 1)), 26)
        now = f.binary("add", f.binary("shl", f.load("i64", clock), 4), sixteenths)
        is_due = f.compare("ne", now, Job.SIGNALS_CHECKED.get(f, job))
        with f.when(f.binary("and", is_due, f.compare("sge", _limit(f, job), 0))):
            Job.SIGNALS_CHECKED.set(f, job, now)
            with (
                holding_gil(f, job),
                f.when(f.compare("ne", f.call("i32", "PyErr_CheckSignals"), 0)),
            ):
                lower_limit(f, job, i64(-1))
        f.finish()
        return f.address

    def _refuel(self, f: Function, worker: Operand) -> None:
        job = Worker.JOB.get(f, worker, "ptr")
        limit = _limit(f, job)
        with f.when(f.compare("slt", limit, Job.BLOCKS.get(f, job))):
            is_later = f.compare("sgt", Share.FIRST.get(f, worker), limit)
            is_overdue = f.compare("slt", increase(f, Share.GRACE, worker, -1), 0)
            with f.when(f.binary("or", is_later, is_overdue)):
                f.return_early(i64(-1))
        f.finish(i64(_FUEL))

    def _helper_poll(self) -> Operand:
        f = self._function("helper_poll", "i64", "ptr")
        self._refuel(f, f.parameters[0])
        return f.address

    def _helper(self, poll: Operand) -> Operand:
        f = self._function("helper", "void", "ptr")
        (worker,) = f.parameters
        with f.loop():
            start = Share.START.get(f, worker, "ptr")
            with f.block() as woken:
                _spin_for(f, start, woken)
                _acquire(f, start)
            Worker.POLL.set(f, worker, poll)
            f.call("i1", self.work, worker)
            f.call("void", "PyThread_release_lock", Share.DONE.get(f, worker, "ptr"))
        f.finish()
        return f.address

    def _poll(self, helper: Operand) -> Operand:
        f = self._function("poll", "i64", "ptr")
        (caller,) = f.parameters
        job = Worker.JOB.get(f, caller, "ptr")
        with f.block() as alone:
            f.jump_if(f.compare("ne", Job.HELPERS.get(f, job), 0), alone)
            # Until there are helpers, no other thread touches the job.
            left = f.binary("sub", Job.BLOCKS.get(f, job), Share.NEXT.get(f, caller))
            wanted = f.intrinsic("smin", left, f.binary("sub", Job.THREADS.get(f, job), 1))
            f.jump_if(f.compare("sle", wanted, 0), alone)
            was_busy = f.atomic("xchg", Pool.BUSY.address(f, self.pool), i64(1))
            f.jump_if(f.compare("ne", was_busy, 0), alone)
            with f.when(f.compare("ne", Job.REPEATS.get(f, job), 0)):
                self._deal_ranges(f, job, f.binary("add", wanted, 1))
            self._wake(f, caller, wanted, helper)
            with f.when(f.compare("eq", Job.HELPERS.get(f, job), 0)):
                Job.THREADS.set(f, job, i64(1))
                self._free_pool(f)
        f.call("void", self.check_signals, job)
        increase(f, Job.POLLS, job, 1)
        count_heat(f, caller, job)
        self._refuel(f, caller)
        return f.address

    def _deal_ranges(self, f: Function, job: Operand, count: Operand) -> None:
        blocks, taken = Job.BLOCKS.get(f, job), Share.NEXT.get(f, Job.CALLER.get(f, job, "ptr"))
        Job.RANGES.set(f, job, count)
        with f.counting(i64(0), count) as (number, _):
            share = self._share(f, job, number)
            for field, edge in (Share.NEXT, number), (Share.END, f.binary("add", number, 1)):
                block = f.binary("udiv", f.binary("mul", blocks, edge), count)
                field.set(f, share, f.intrinsic("smax", block, taken))

    def _wake(self, f: Function, caller: Operand, wanted: Operand, helper: Operand) -> None:
        with f.counting(i64(0), wanted) as (number, end):
            record = self._helper_record(f, number)
            with f.when(f.compare("eq", number, Pool.SIZE.get(f, self.pool))):
                for field in Share.START, Share.DONE:
                    field.set(f, record, lock := f.call("ptr", "PyThread_allocate_lock"))
                    _acquire(f, lock)
                thread = f.call("i64", "PyThread_start_new_thread", helper, record)
                f.jump_if(f.compare("eq", thread, -1), end)
                increase(f, Pool.SIZE, self.pool, 1)
            f.call("ptr", "memcpy", record, caller, i64(8 * len(Worker)))
            Share.BLOCK.set(f, record, i64(-1))
            Share.NUMBER.set(
                f, record, increase(f, Job.HELPERS, Worker.JOB.get(f, caller, "ptr"), 1)
            )
            f.call("void", "PyThread_release_lock", Share.START.get(f, record, "ptr"))

    def _free_pool(self, f: Function) -> None:
        f.atomic("xchg", Pool.BUSY.address(f, self.pool), i64(0))

    def _join(self, f: Function, job: Operand, helper: Operand) -> None:
        done = Share.DONE.get(f, helper, "ptr")
        with f.block() as finished:
            # One that has not woken yet is told that it need not.
            f.jump_if(_acquire(f, Share.START.get(f, helper, "ptr"), wait=False), finished)
            _spin_for(f, done, finished)
            with f.loop():
                wait = done, i64(_WAIT_MICROSECONDS), literal("i32", 0)
                outcome = f.call("i32", "PyThread_acquire_lock_timed", *wait)
                f.jump_if(f.compare("eq", outcome, 1), finished)
                f.call("void", self.check_signals, job)

    def run(self, f: Function, caller: Operand) -> None:
        """Runs the job to its end, and leaves an exception set if it did not succeed."""
        job, fault_words = Worker.JOB.get(f, caller, "ptr"), i64(Share.START - Share.SITE)
        for field, function in (
            (Worker.POLL, self.poll),
            (Worker.FAULT, self.fault),
            (Worker.PRINT, self.print),
        ):
            field.set(f, caller, function)
        with f.when(f.invert(f.call("i1", self.work, caller))):
            f.call("ptr", "PyErr_NoMemory")
            lower_limit(f, job, i64(-1))
        helpers = Job.HELPERS.get(f, job)
        with f.counting(i64(0), helpers) as (number, _):
            record = self._helper_record(f, number)
            self._join(f, job, record)
            with f.when(f.compare("ult", *(Share.BLOCK.get(f, x) for x in (record, caller)))):
                faults = (Share.SITE.address(f, x) for x in (caller, record))
                f.call("ptr", "memcpy", *faults, f.binary("mul", fault_words, 8))
        with f.when(f.compare("ne", helpers, 0)):
            self._free_pool(f)
        _count_unpolled_work(f, caller, job)
        take_gil(f, job)
        _remember_if_brief(f, caller, job)
        with f.when(f.compare("ult", _limit(f, job), Job.BLOCKS.get(f, job))):
            report(f, job, Share.SITE.address(f, caller), fault_words)


def _limit(f: Function, job: Operand) -> Operand:
    return latest(f, Job.LIMIT, job)


def _make_room(
    f: Function, worker: Operand, needed: Operand, memory: Operand, room: Operand
) -> None:
    """Returns false from the function if the thread's scratch memory cannot grow."""
    with f.when(f.compare("sgt", needed, f.load("i64", room))):
        f.store(room, needed)
        size = f.binary("add", needed, Worker.SHARED_BYTES.get(f, worker))
        f.call("void", "free", f.load("ptr", memory))
        f.store(memory, fresh := f.call("ptr", "malloc", f.binary("add", size, _ALIGNMENT)))
        with f.when(is_null(f, fresh)):
            f.return_early(literal("i1", 0))
        start = f.binary("add", f.cast("ptrtoint", fresh, "i64"), PADDING + _ALIGNMENT - 1)
        Worker.SCRATCH.set(f, worker, f.binary("and", start, -_ALIGNMENT))


def _count_unpolled_work(f: Function, caller: Operand, job: Operand) -> None:
    """Very many short launches make a kernel hot too."""
    code = Job.CODE.get(f, job, "ptr")
    with f.when(f.compare("eq", Job.POLLS.get(f, job), 0)):
        spent = f.binary("sub", Code.FIRST_FUEL.get(f, code), Worker.FUEL.get(f, caller))
        total = f.update(Code.UNPOLLED_WORK.address(f, code), "add", spent)
        with f.when(f.compare("sgt", total, _UNPOLLED_WORK_PER_POLL)):
            Code.UNPOLLED_WORK.set(f, code, i64(0))
            count_heat(f, caller, job)


def _remember_if_brief(f: Function, caller: Operand, job: Operand) -> None:
    """Brief, but with work enough to share."""
    code, polls = Job.CODE.get(f, job, "ptr"), Job.POLLS.get(f, job)
    since_first_poll = f.binary("sub", f.binary("mul", polls, _FUEL), Worker.FUEL.get(f, caller))
    is_brief = f.compare("slt", polls, Code.MAX_BRIEF_POLLS.get(f, code))
    is_shared = f.binary(
        "and",
        f.compare("ne", Job.HELPERS.get(f, job), 0),
        f.compare("sgt", since_first_poll, _LEAST_SHARE),
    )
    blocks = f.select(f.binary("and", is_brief, is_shared), Job.BLOCKS.get(f, job), i64(0))
    Code.BRIEF_BLOCKS.set(f, code, blocks)


def _acquire(f: Function, lock: Operand, wait: bool = True) -> Operand:
    return f.compare("ne", f.call("i32", "PyThread_acquire_lock", lock, literal("i32", wait)), 0)


def _spin_for(f: Function, lock: Operand, acquired: str) -> None:
    """Falling asleep and waking takes longer than a brief launch."""
    with f.counting(i64(0), i64(_SPINS)):
        f.jump_if(_acquire(f, lock, wait=False), acquired)
        f.call("i32", "sched_yield")

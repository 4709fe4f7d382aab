"""Native code that the threads of a launch share: its limit, and its calls back into Python."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.backend.cpu.abi import Field, Worker
from lanewise.backend.llvm.writer import Function, Operand, i64
from lanewise.runtime.cpu.records import HOT, Code, Job

NULL = Operand("ptr", "null")


def is_null(f: Function, pointer: Operand) -> Operand:
    return f.compare("eq", pointer, NULL)


def latest(f: Function, field: Field, record: Operand) -> Operand:
    """Reads a field that other threads change."""
    return f.value("i64", f"load atomic i64, {field.address(f, record)} seq_cst, align 8")


def increase(f: Function, field: Field, record: Operand, by: int) -> Operand:
    return f.update(field.address(f, record), "add", i64(by))


def lower_limit(f: Function, job: Operand, to: Operand) -> None:
    f.atomic("min", Job.LIMIT.address(f, job), to)


def take_gil(f: Function, job: Operand) -> None:
    state = Job.THREAD_STATE.get(f, job, "ptr")
    with f.when(f.invert(is_null(f, state))):
        f.call("void", "PyEval_RestoreThread", state)


@contextmanager
def holding_gil(f: Function, job: Operand) -> Iterator[None]:
    take_gil(f, job)
    yield
    Job.THREAD_STATE.set(f, job, f.call("ptr", "PyEval_SaveThread"))


def report(f: Function, job: Operand, words: Operand, count: Operand) -> None:
    """Passes words to the job's Python function, under the GIL. An exception ends the job."""
    data = f.call("ptr", "PyBytes_FromStringAndSize", words, f.binary("mul", count, 8))
    result = f.call("ptr", "PyObject_CallOneArg", Job.REPORT.get(f, job, "ptr"), data)
    with f.when(is_null(f, result)):
        lower_limit(f, job, i64(-1))
    f.call("void", "Py_DecRef", data)
    f.call("void", "Py_DecRef", result)


def count_heat(f: Function, caller: Operand, job: Operand) -> None:
    """Has Python compile hot code once it is due. The other threads go on with what they have."""
    code, count = Job.CODE.get(f, job, "ptr"), Worker.SCRATCH + 1
    with f.block() as not_due:
        f.jump_if(f.compare("sgt", Worker.SUITED.get(f, caller), 0), not_due)
        f.jump_if(f.compare("ne", latest(f, Job.LIMIT, job), Job.BLOCKS.get(f, job)), not_due)
        f.jump_if(f.compare("sgt", increase(f, Code.POLLS_LEFT, code, -1), 0), not_due)
        words = f.stack("i64", count)
        f.store(words, i64(HOT))
        f.call("ptr", "memcpy", f.index(words, "i64", 1), caller, i64(8 * (count - 1)))
        with holding_gil(f, job):
            report(f, job, words, i64(count))
            f.atomic("xchg", Job.SCRATCH_BYTES.address(f, job), Code.SCRATCH_BYTES.get(f, code))
            f.atomic("xchg", Job.ENTRY.address(f, job), Code.ENTRY.get(f, code))

"""The native code that reads a launch's arguments: their parameters, types and launch facts.

It gives a key with a word for each array and scalar, which picks the variant. A word's lowest byte
is a NumPy kind, or says that this is a tuple or None. It reads CPython's and NumPy's objects
directly, by the layouts in their public headers.
"""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from lanewise.backend.cpu.abi import Field
from lanewise.backend.llvm.writer import Function, Module, Operand, i64, literal
from lanewise.passes.launch_facts import SMALL_LIMIT, Fact
from lanewise.runtime.arrays import DeviceArray

MAX_WORDS = 4096
"""Of parameters, and of the key."""

_BODY = object.__basicsize__
_TYPE = _BODY - 8
_ARRAY_DATA, _ARRAY_NDIM, _ARRAY_SHAPE, _ARRAY_STRIDES = range(_BODY, _BODY + 32, 8)
_ARRAY_DTYPE, _ARRAY_FLAGS, _WRITEABLE = _BODY + 40, _BODY + 48, 0x400
_DTYPE_KIND, _DTYPE_BYTE_ORDER, _DTYPE_SIZE, _DTYPE_ALIGNMENT = (_BODY + n for n in (8, 10, 24, 32))

_TUPLE_SUBCLASS = 1 << 26

_SIZE_SHIFT, _RANK_SHIFT, _FACTS_SHIFT = 8, 40, 48
_TUPLE, _NONE = ord("("), ord("N")
_SCALAR_TYPES = [np.dtype(code) for code in "ifdlbhqBHILQe?"]


class Survey(Field):
    PARAMETERS = 0
    PARAMETER_COUNT = 1
    KEY = 2
    KEY_LENGTH = 3
    SPANS = 4
    """For each array, its first byte, its end, and the address of its word in the key."""
    SPAN_WORDS = 5


def type_word(dtype: np.dtype[Any]) -> int:
    return ord(dtype.kind) | dtype.itemsize << _SIZE_SHIFT


def facts_in(key: bytes) -> tuple[Fact, ...]:
    words = (word for (word,) in struct.iter_unpack("q", key))
    return tuple(Fact(word >> _FACTS_SHIFT) for word in words if word & 255 not in (_TUPLE, _NONE))


def _field(f: Function, record: Operand, offset: int, element: str = "i64") -> Operand:
    return f.load(element, f.index(record, "i8", offset))


def _is(f: Function, address: Operand, known: object) -> Operand:
    return f.compare("eq", f.cast("ptrtoint", address, "i64"), id(known))


def _fact(f: Function, fact: Fact, holds: Operand) -> Operand:
    return f.select(holds, i64(fact << _FACTS_SHIFT), i64(0))


def _combined(f: Function, *words: Operand) -> Operand:
    return f.binary("or", words[0], _combined(f, *words[1:])) if words[1:] else words[0]


def _is_small(f: Function, number: Operand) -> Operand:
    return f.compare("ult", f.binary("add", number, SMALL_LIMIT), 2 * SMALL_LIMIT)


class Surveyor:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._append = self._define_append()
        self._scalar = self._define_scalar()
        self._array = self._define_array()
        self._argument = self._define_argument()

    def survey(
        self, f: Function, arguments: Operand, number_types: Operand, refuse: str
    ) -> tuple[Operand, Operand]:
        """Gives the parameters and the key's bytes, or jumps if an argument is not plain."""
        survey = f.stack("i64", len(Survey))
        for buffer in Survey.PARAMETERS, Survey.KEY, Survey.SPANS:
            buffer.set(f, survey, f.stack("i64", MAX_WORDS + 1))
            Survey(buffer + 1).set(f, survey, i64(0))
        with f.counting(i64(0), f.call("i64", "PyTuple_Size", arguments)) as (position, _):
            wanted = f.variable(i64(0))
            with f.when(f.compare("slt", position, f.load("i64", number_types))):
                word = f.index(number_types, "i64", f.binary("add", position, 1))
                f.store(wanted, f.load("i64", word))
            item = f.call("ptr", "PyTuple_GetItem", arguments, position)
            is_plain = f.call("i1", self._argument, survey, item, f.load("i64", wanted))
            f.jump_if(f.invert(is_plain), refuse)
        for count in Survey.PARAMETER_COUNT, Survey.KEY_LENGTH, Survey.SPAN_WORDS:
            f.jump_if(f.compare("sgt", count.get(f, survey), MAX_WORDS), refuse)
        self._note_overlaps(f, survey)
        size = f.binary("mul", Survey.KEY_LENGTH.get(f, survey), 8)
        key = f.call("ptr", "PyBytes_FromStringAndSize", Survey.KEY.get(f, survey, "ptr"), size)
        return Survey.PARAMETERS.get(f, survey, "ptr"), key

    def _note_overlaps(self, f: Function, survey: Operand) -> None:
        spans = Survey.SPANS.get(f, survey, "ptr")
        count = f.binary("udiv", Survey.SPAN_WORDS.get(f, survey), 3)
        with f.counting(i64(0), count) as (later, _), f.counting(i64(0), later) as (earlier, _):
            a, b = (f.index(spans, "[3 x i64]", n) for n in (earlier, later))
            starts = f.intrinsic("umax", _field(f, a, 0), _field(f, b, 0))
            ends = f.intrinsic("umin", _field(f, a, 8), _field(f, b, 8))
            with f.when(f.compare("ult", starts, ends)):
                for span in a, b:
                    word = _field(f, span, 16, "ptr")
                    f.update(word, "and", i64(~(Fact.EXCLUSIVE.value << _FACTS_SHIFT)))

    def _define_append(self) -> Operand:
        """Past a buffer's end, words are only counted."""
        f = Function(self.module, "lanewise.append", "ptr", ["ptr", "i64"])
        buffer, word = f.parameters
        count = f.update(f.index(buffer, "i64", 1), "add", i64(1))
        place = f.intrinsic("umin", f.binary("sub", count, 1), i64(MAX_WORDS))
        f.store(address := f.index(f.load("ptr", buffer), "i64", place), word)
        f.finish(address)
        return f.address

    def _add(self, f: Function, buffer: Survey, word: Operand) -> Operand:
        return f.call("ptr", self._append, buffer.address(f, f.parameters[0]), word)

    def _define_scalar(self) -> Operand:
        f = Function(self.module, "lanewise.scalar", "i1", ["ptr", "i64", "i64"])
        _, type, bits = f.parameters
        spare = f.binary("sub", i64(64), f.binary("shl", f.binary("lshr", type, _SIZE_SHIFT), 3))
        number = f.binary("ashr", f.binary("shl", bits, spare), spare)
        facts = _combined(
            f,
            _fact(f, Fact.SMALL, _is_small(f, number)),
            _fact(f, Fact.NON_NEGATIVE, f.compare("sge", number, 0)),
        )
        is_integer = _combined(f, *(_has_kind(f, type, kind) for kind in "iu"))
        self._add(f, Survey.KEY, f.binary("or", type, f.select(is_integer, facts, i64(0))))
        self._add(f, Survey.PARAMETERS, number)
        f.finish(literal("i1", 1))
        return f.address

    def _define_array(self) -> Operand:
        f = Function(self.module, "lanewise.array", "i1", ["ptr", "ptr"])
        array = f.parameters[1]
        data, dtype = _field(f, array, _ARRAY_DATA), _field(f, array, _ARRAY_DTYPE, "ptr")
        ndim = f.resize(_field(f, array, _ARRAY_NDIM, "i32"), "i64")
        shape, strides = (_field(f, array, x, "ptr") for x in (_ARRAY_SHAPE, _ARRAY_STRIDES))
        size, kind = _field(f, dtype, _DTYPE_SIZE), _field(f, dtype, _DTYPE_KIND, "i8")
        with f.when(f.compare("eq", _field(f, dtype, _DTYPE_BYTE_ORDER, "i8"), ord(">"))):
            f.return_early(literal("i1", 0))
        self._add(f, Survey.PARAMETERS, data)
        for numbers in shape, strides:
            with f.counting(i64(0), ndim) as (axis, _):
                self._add(f, Survey.PARAMETERS, f.load("i64", f.index(numbers, "i64", axis)))

        broken, dense_stride, address_bits = f.variable(i64(0)), f.variable(size), f.variable(data)
        start, end = f.variable(data), f.variable(f.binary("add", data, size))
        with f.counting(i64(0), ndim) as (from_last, _):
            axis = f.binary("sub", f.binary("sub", ndim, 1), from_last)
            extent, stride = (f.load("i64", f.index(x, "i64", axis)) for x in (shape, strides))
            is_sparse = f.compare("ne", stride, f.load("i64", dense_stride))
            is_small = f.binary("and", _is_small(f, extent), _is_small(f, stride))
            in_rows = f.binary("and", is_sparse, f.compare("eq", from_last, 0))
            f.update(broken, "or", _fact(f, Fact.CONTIGUOUS, is_sparse))
            f.update(broken, "or", _fact(f, Fact.DENSE_ROWS, in_rows))
            f.update(broken, "or", _fact(f, Fact.SMALL, f.invert(is_small)))
            f.update(dense_stride, "mul", extent)
            f.update(address_bits, "or", stride)
            reach = f.binary("mul", stride, f.intrinsic("smax", f.binary("sub", extent, 1), i64(0)))
            f.update(start, "add", f.intrinsic("smin", reach, i64(0)))
            f.update(end, "add", f.intrinsic("smax", reach, i64(0)))
        span = f.binary("sub", f.load("i64", end), f.load("i64", start))
        is_large = f.compare("ugt", span, f.binary("mul", size, SMALL_LIMIT))
        f.update(broken, "or", _fact(f, Fact.SMALL, is_large))
        excess = f.binary("urem", f.load("i64", address_bits), _field(f, dtype, _DTYPE_ALIGNMENT))
        may_write = f.binary("and", _field(f, array, _ARRAY_FLAGS, "i32"), _WRITEABLE)
        f.update(broken, "or", _fact(f, Fact.ALIGNED, f.compare("ne", excess, 0)))
        f.update(broken, "or", _fact(f, Fact.WRITABLE, f.compare("eq", may_write, 0)))

        word = _combined(
            f,
            f.resize(kind, "i64"),
            f.binary("shl", size, _SIZE_SHIFT),
            f.binary("shl", f.binary("add", ndim, 1), _RANK_SHIFT),
            f.binary("xor", f.load("i64", broken), ~Fact.NON_NEGATIVE << _FACTS_SHIFT),
        )
        in_key = f.cast("ptrtoint", self._add(f, Survey.KEY, word), "i64")
        for part in f.load("i64", start), f.load("i64", end), in_key:
            self._add(f, Survey.SPANS, part)
        f.finish(literal("i1", 1))
        return f.address

    def _define_argument(self) -> Operand:
        """Gives false for what only Python can make plain, or must refuse."""
        f = Function(self.module, "lanewise.argument", "i1", ["ptr", "ptr", "i64"])
        survey, given, wanted = f.parameters
        type, yes, no = _field(f, given, _TYPE, "ptr"), literal("i1", 1), literal("i1", 0)
        with f.when(_is(f, type, np.ndarray)):
            f.return_early(f.call("i1", self._array, survey, given))
        with f.when(_is(f, type, DeviceArray)):
            f.return_early(f.call("i1", f.address, survey, _field(f, given, _BODY, "ptr"), wanted))
        with f.when(_is(f, type, float)):
            self._float(f, _field(f, given, _BODY, "double"))
        with f.when(_is(f, type, int)):
            self._integer(f)
        with f.when(f.binary("and", _is(f, type, bool), f.compare("eq", wanted, 0))):
            truth = f.resize(_is(f, given, True), "i64")
            self._give_scalar(f, i64(type_word(np.dtype(bool))), truth)
        for dtype in _SCALAR_TYPES:
            with f.when(_is(f, type, dtype.type)):
                self._give_scalar(f, i64(type_word(dtype)), _field(f, given, _BODY))
        with f.when(_is(f, given, None)):
            self._add(f, Survey.KEY, i64(_NONE))
            f.return_early(yes)
        is_short = f.compare("slt", Survey.KEY_LENGTH.get(f, survey), MAX_WORDS)
        is_tuple = f.binary("and", f.call("i64", "PyType_GetFlags", type), _TUPLE_SUBCLASS)
        with f.when(f.binary("and", f.compare("ne", is_tuple, 0), is_short)):
            length = f.call("i64", "PyTuple_Size", given)
            # A named tuple's variant keeps its class alive, so the address stays its own.
            for word in length, f.cast("ptrtoint", type, "i64"):
                self._add(f, Survey.KEY, f.binary("or", f.binary("shl", word, _SIZE_SHIFT), _TUPLE))
            with f.counting(i64(0), length) as (position, _):
                item = f.call("ptr", "PyTuple_GetItem", given, position)
                with f.when(f.invert(f.call("i1", f.address, survey, item, i64(0)))):
                    f.return_early(no)
            f.return_early(yes)
        f.finish(no)
        return f.address

    def _give_scalar(self, f: Function, type: Operand, bits: Operand) -> None:
        f.return_early(f.call("i1", self._scalar, f.parameters[0], type, bits))

    def _float(self, f: Function, number: Operand) -> None:
        """Falls through if the type wanted is not a float."""
        wanted, single, double = f.parameters[2], *(type_word(np.dtype(x)) for x in "fd")
        with f.when(f.compare("eq", wanted, single)):
            bits = f.cast("bitcast", f.cast("fptrunc", number, "float"), "i32")
            self._give_scalar(f, wanted, f.resize(bits, "i64"))
        with f.when(f.binary("or", f.compare("eq", wanted, 0), f.compare("eq", wanted, double))):
            self._give_scalar(f, i64(double), f.cast("bitcast", number, "i64"))

    def _integer(self, f: Function) -> None:
        """Falls through if the number does not fit."""
        (_, given, wanted), overflow = f.parameters, f.stack("i32")
        number = f.call("i64", "PyLong_AsLongLongAndOverflow", given, overflow)
        with f.when(f.compare("eq", f.load("i32", overflow), 0)):
            with f.when(_has_kind(f, wanted, "f")):
                self._float(f, f.cast("sitofp", number, "double"))
            type = f.select(f.compare("eq", wanted, 0), i64(type_word(np.dtype("i8"))), wanted)
            top_bit = f.binary("sub", f.binary("shl", f.binary("lshr", type, _SIZE_SHIFT), 3), 1)
            top = f.binary("ashr", number, top_bit)
            signed = f.binary(
                "and", _has_kind(f, type, "i"), f.compare("ult", f.binary("add", top, 1), 2)
            )
            unsigned = f.binary("and", _has_kind(f, type, "u"), f.compare("ult", top, 2))
            with f.when(f.binary("or", signed, unsigned)):
                self._give_scalar(f, type, number)


def _has_kind(f: Function, type: Operand, kind: str) -> Operand:
    return f.compare("eq", f.binary("and", type, 255), ord(kind))

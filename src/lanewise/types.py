"""Numba's names for types. Each is a cast, a dtype, and a part of signatures."""

from lanewise.frontend.python.signatures import SCALAR_TYPES, VOID, Array, Tuple, UniTuple

__all__ = [
    "Array",
    "Tuple",
    "UniTuple",
    "b1",
    "bool_",
    "boolean",
    "byte",
    "c8",
    "c16",
    "complex64",
    "complex128",
    "double",
    "f2",
    "f4",
    "f8",
    "float16",
    "float32",
    "float64",
    "i1",
    "i2",
    "i4",
    "i8",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "intc",
    "intp",
    "none",
    "u1",
    "u2",
    "u4",
    "u8",
    "uint",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintc",
    "uintp",
    "void",
]

boolean = bool_ = b1 = SCALAR_TYPES["bool"]
int8 = i1 = SCALAR_TYPES["int8"]
int16 = i2 = SCALAR_TYPES["int16"]
int32 = i4 = intc = SCALAR_TYPES["int32"]
int64 = i8 = intp = int_ = SCALAR_TYPES["int64"]
uint8 = u1 = byte = SCALAR_TYPES["uint8"]
uint16 = u2 = SCALAR_TYPES["uint16"]
uint32 = u4 = uintc = SCALAR_TYPES["uint32"]
uint64 = u8 = uintp = uint = SCALAR_TYPES["uint64"]
float16 = f2 = SCALAR_TYPES["float16"]
float32 = f4 = SCALAR_TYPES["float32"]
float64 = f8 = double = SCALAR_TYPES["float64"]
complex64 = c8 = SCALAR_TYPES["complex64"]
complex128 = c16 = SCALAR_TYPES["complex128"]
void = none = VOID

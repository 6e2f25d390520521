"""A function that Python calls directly with arrays, since a call through ctypes takes longer than a short loop.

It is bound to the type `ndarray`, and takes the operands, the result, and a tuple of the dtypes that they must have. If
they have them, are contiguous, of one shape and do not partly overlap, it runs the loop and returns True. It reads an
array as every compiled extension does, by the layout of NumPy's `PyArrayObject_fields`.
"""

import ctypes
from collections.abc import Callable, Sequence

PYTHON_FUNCTIONS = ("PyBool_FromLong", "PyEval_SaveThread", "PyEval_RestoreThread", "PyTuple_GetItem")
_C_CONTIGUOUS, _WRITEABLE = 0x1, 0x400
_METH_FASTCALL = 0x80

_MODULE = """
; Its fields are the count of references, the type, data, nd, dimensions, strides, base, descr and flags.
%array = type {{ [{header} x i8], ptr, ptr, i32, ptr, ptr, ptr, ptr, i32 }}
declare ptr @PyBool_FromLong(i64)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyTuple_GetItem(ptr, i64)

; This gives the number of elements of an array that has the dtype, the flags and another's shape, or else zero.
define internal i64 @elements(ptr %ndarray, ptr %a, ptr %other, ptr %dtype, i32 %flags) {{
  %type.at = getelementptr %array, ptr %a, i64 0, i32 1
  %type = load ptr, ptr %type.at
  %is.array = icmp eq ptr %type, %ndarray
  br i1 %is.array, label %header, label %no
header:
  %flags.at = getelementptr %array, ptr %a, i64 0, i32 8
  %all.flags = load i32, ptr %flags.at
  %set = and i32 %all.flags, %flags
  %has.flags = icmp eq i32 %set, %flags
  %nd.at = getelementptr %array, ptr %a, i64 0, i32 3
  %nd = load i32, ptr %nd.at
  %other.nd.at = getelementptr %array, ptr %other, i64 0, i32 3
  %other.nd = load i32, ptr %other.nd.at
  %same.nd = icmp eq i32 %nd, %other.nd
  %has.axes = icmp ne i32 %nd, 0
  %fits = and i1 %same.nd, %has.axes
  %descr.at = getelementptr %array, ptr %a, i64 0, i32 7
  %descr = load ptr, ptr %descr.at
  %has.dtype = icmp eq ptr %descr, %dtype
  %is.plain = and i1 %has.dtype, %has.flags
  %suits = and i1 %fits, %is.plain
  %shape.at = getelementptr %array, ptr %a, i64 0, i32 4
  %shape = load ptr, ptr %shape.at
  %other.shape.at = getelementptr %array, ptr %other, i64 0, i32 4
  %other.shape = load ptr, ptr %other.shape.at
  br i1 %suits, label %axis, label %no
axis:
  %at = phi i32 [0, %header], [%next, %same]
  %so.far = phi i64 [1, %header], [%count, %same]
  %length.at = getelementptr i64, ptr %shape, i32 %at
  %length = load i64, ptr %length.at
  %other.length.at = getelementptr i64, ptr %other.shape, i32 %at
  %other.length = load i64, ptr %other.length.at
  %is.same = icmp eq i64 %length, %other.length
  br i1 %is.same, label %same, label %no
same:
  %count = mul i64 %so.far, %length
  %next = add i32 %at, 1
  %is.last = icmp eq i32 %next, %nd
  br i1 %is.last, label %yes, label %axis
yes:
  ret i64 %count
no:
  ret i64 0
}}

define ptr @entry(ptr %ndarray, ptr %arguments, i64 %given) {{
  %has.all = icmp eq i64 %given, {given}
  br i1 %has.all, label %arrays, label %no
arrays:
  %dtypes.at = getelementptr ptr, ptr %arguments, i64 {arrays}
  %dtypes = load ptr, ptr %dtypes.at
  %result.at = getelementptr ptr, ptr %arguments, i64 {last}
  %result = load ptr, ptr %result.at
  {checks}
  %thread = call ptr @PyEval_SaveThread()
  call void @run({pointers}, i64 %count{last})
  call void @PyEval_RestoreThread(ptr %thread)
  %true = call ptr @PyBool_FromLong(i64 1)
  ret ptr %true
no:
  %false = call ptr @PyBool_FromLong(i64 0)
  ret ptr %false
}}
"""

_CHECK = """
  %array.at{n} = getelementptr ptr, ptr %arguments, i64 {n}
  %array{n} = load ptr, ptr %array.at{n}
  %dtype{n} = call ptr @PyTuple_GetItem(ptr %dtypes, i64 {n})
  %count{n} = call i64 @elements(ptr %ndarray, ptr %array{n}, ptr %result, ptr %dtype{n}, i32 {flags})
  %suits{n} = icmp ne i64 %count{n}, 0
  br i1 %suits{n}, label %span{n}, label %no
span{n}:
  %data.at{n} = getelementptr %array, ptr %array{n}, i64 0, i32 2
  %data{n} = load ptr, ptr %data.at{n}
  %end{n} = getelementptr [{size} x i8], ptr %data{n}, i64 %count{n}
  %below{n} = icmp ule ptr %end{n}, %data{last}
  %above{n} = icmp uge ptr %data{n}, %end{last}
  %apart{n} = or i1 %below{n}, %above{n}
  %starts.alike{n} = icmp eq ptr %data{n}, %data{last}
  %ends.alike{n} = icmp eq ptr %end{n}, %end{last}
  %in.place{n} = and i1 %starts.alike{n}, %ends.alike{n}
  %is.safe{n} = or i1 %apart{n}, %in.place{n}
  br i1 %is.safe{n}, label %checked{n}, label %no
checked{n}:
"""


def entry_module(sizes: Sequence[int]) -> str:
    """Returns the IR for arrays whose elements have these sizes, with the result's last. It calls `@run`."""
    last = len(sizes) - 1
    checks = [_CHECK.format(n=last, last=last, size=sizes[last], flags=_C_CONTIGUOUS | _WRITEABLE)]
    checks += [_CHECK.format(n=n, last=last, size=sizes[n], flags=_C_CONTIGUOUS) for n in range(last)]
    pointers = ", ".join(f"ptr %data{n}" for n in range(len(sizes)))
    counts = {"header": object.__basicsize__ - 8, "last": last, "arrays": len(sizes), "given": len(sizes) + 1}
    return _MODULE.format(**counts, checks="".join(checks), pointers=pointers)


class MethodDefinition(ctypes.Structure):
    """This is CPython's `PyMethodDef`. It must outlive the function that is made from it."""

    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


def builtin_function(address: int, ndarray: type, owner: object) -> Callable[..., bool]:
    """Wraps the entry at an address. The function keeps the `owner` of its code alive."""
    definition = MethodDefinition(b"entry", address, _METH_FASTCALL)
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.py_object)
    make = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    # The last argument becomes `__module__`, which is the one place where such a function can hold references.
    function: Callable[..., bool] = make(ctypes.addressof(definition), ndarray, (definition, owner))
    return function

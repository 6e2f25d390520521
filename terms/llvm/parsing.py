"""Has LLVM parse, upgrade, verify and print a module. It crashes on some input, so it does so in a child process."""

import faulthandler
import os
import pickle
import re
import signal
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from ..errors import EqselError, ReadError, UnsupportedError
from ..limits import check_size

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_SECONDS, _BYTES = 3, 512 << 20  # for any module, and then...
_SECONDS_A_BYTE, _BYTES_A_BYTE = 1e-6, 100  # ...so much more for its size


@cache
def _llvm() -> Any:
    from llvmlite import binding

    # The upgrade aborts on a module that has debug info and does not verify, where the verifier would say why.
    binding.set_option("eqsel", "-disable-auto-upgrade-debug-info")
    return binding


def _printed(source: str | bytes) -> str:
    llvm = _llvm()
    try:
        if isinstance(source, bytes) and source.startswith(_BITCODE):
            module = llvm.parse_bitcode(source, llvm.create_context())
        else:
            text = source.decode() if isinstance(source, bytes) else source
            if "\0" in text:
                raise ReadError("LLVM IR is UTF-8 text or bitcode, and this has a NUL character")
            module = llvm.parse_assembly(text.removeprefix("\ufeff"), llvm.create_context())
        module.verify()
        if re.search(r"(^|-)(E|p0?:(?!64)\d+)\b", module.data_layout):
            raise UnsupportedError("the module is not for a little-endian machine with 64-bit pointers")
        check_size(text := str(module))
        return text
    except UnicodeError as error:
        raise ReadError(f"LLVM IR is UTF-8 text or bitcode: {error}") from None
    except RuntimeError as error:
        raise ReadError(re.sub(r"^LLVM IR parsing error\s*(<string>:)?", "line ", str(error).strip())[:2000]) from None


def _limit(size: int) -> None:
    """Where the system does not say how much memory is in use, only time is limited."""
    import resource  # which only systems that can fork have

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: _SECONDS + int(_SECONDS_A_BYTE * size)}
    with suppress(OSError):
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        limits[resource.RLIMIT_AS] = used + _BYTES + _BYTES_A_BYTE * size
    for kind, most in limits.items():
        with suppress(ValueError):  # it is lower already
            resource.setrlimit(kind, (most, most))


def _answer(source: str | bytes, pipe: BinaryIO) -> NoReturn:
    try:
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        _limit(len(source))
        _llvm().ffi.lib._lock.__init__()  # another thread of the parent may have held it
        try:
            pickle.dump(_printed(source), pipe)
        except EqselError as error:
            pickle.dump(error, pipe)
        pipe.flush()
    finally:
        os._exit(0)


def printed(source: str | bytes) -> str:
    if not isinstance(source, str | bytes):
        raise ReadError(f"read_llvm takes the text or bitcode of a module, not {type(source).__name__}")
    check_size(source)
    if not hasattr(os, "fork"):
        return _printed(source)
    _llvm()
    reading, writing = os.pipe()
    with open(reading, "rb") as answers:
        with open(writing, "wb") as pipe, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            if not (child := os.fork()):
                _answer(source, pipe)
        try:
            answer: str | EqselError = pickle.load(answers)
        except (EOFError, pickle.UnpicklingError):
            answer = ReadError("LLVM's reader gave up: the module is damaged, nested too deeply, or holds too much")
        finally:
            with suppress(ProcessLookupError, ChildProcessError):  # the program may reap its children itself
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    if isinstance(answer, EqselError):
        raise answer
    return answer

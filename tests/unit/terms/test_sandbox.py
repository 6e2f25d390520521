"""The child process in which LLVM reads."""

import os
import signal

import pytest

from eqsel.terms.llvm.sandbox import Allowance, CrashError, Sandbox

AMPLE = Allowance(30, 1 << 30)


def _job(order):
    if order == "crash":
        os.abort()
    return str(len(bytes(1 << 28))) if order == "fill" else str(os.getpid())


def test_one_child_serves_until_it_dies():
    sandbox = Sandbox(_job)
    first = sandbox.call("", AMPLE)
    assert sandbox.call("", AMPLE) == first != str(os.getpid())
    with pytest.raises(CrashError):
        sandbox.call("crash", AMPLE)
    second = sandbox.call("", AMPLE)
    os.kill(int(second), signal.SIGKILL)
    os.waitpid(int(second), 0)
    assert sandbox.call("", AMPLE) not in (first, second)


def test_each_call_has_its_own_allowance():
    sandbox, scant = Sandbox(_job), Allowance(30, 1 << 20)
    sandbox.call("", scant)
    assert sandbox.call("fill", AMPLE) == str(1 << 28)
    with pytest.raises(CrashError):
        sandbox.call("fill", scant)


def test_the_child_keeps_no_file_of_the_parent_open():
    reading, writing = os.pipe()
    Sandbox(_job).call("", AMPLE)
    os.close(writing)
    os.set_blocking(reading, False)
    assert os.read(reading, 1) == b""

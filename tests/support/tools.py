"""The system tools that some tests need."""

import os
import shutil
import subprocess

import pytest


def need(*names):
    """Skips the test without one of these, unless EQSEL_NEED_TOOLS is set, as it is in CI."""
    for name in names:
        if not shutil.which(name):
            (pytest.fail if os.environ.get("EQSEL_NEED_TOOLS") else pytest.skip)(f"{name} is not installed")


def tool(*command, stdin=b""):
    need(str(command[0]))
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True, timeout=600)
    assert done.returncode == 0, f"{command[0]} ended with {done.returncode}: {done.stderr.decode()[:2000]}"
    return done.stdout

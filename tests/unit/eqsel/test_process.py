"""The command and the library as parts of a process: streams, output files, signals and forks."""

import gc
import os
import signal
import subprocess
import sys
import threading
import weakref

import pytest

from eqsel import i32, optimize, var
from eqsel.cli import main
from eqsel.collecting import collector_paused
from eqsel.rules.egraph.engine import borrow_engine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use /dev and fork")
SOURCE = 'define i32 @"caf\\C3\\A9"(i32 %x) {\n ret i32 %x\n}'


def shell(command, folder, **environment):
    (folder / "f.ll").write_text(SOURCE)
    line = command.replace("eqsel", f'"{sys.executable}" -m eqsel')
    return subprocess.run(line, shell=True, cwd=folder, capture_output=True, env=os.environ | environment, timeout=100)


def test_an_open_file_is_written_where_it_stands(tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    assert shell("eqsel compile f.ll -t aarch64 -o /dev/stdout >> log", tmp_path).returncode == 0
    assert (tmp_path / "log").read_bytes().startswith(b"earlier\n")
    assert b"ret" in (tmp_path / "log").read_bytes()


@pytest.mark.parametrize("options", [("-t", "aarch64", "--rules"), ("-t",)])
def test_no_output_replaces_a_file_that_the_command_reads(options, tmp_path, capsys):
    (own := tmp_path / "own.py").write_text("# Mine.\n")
    assert main(["compile", "-e", "x: i32; x", *options, str(own), "-o", str(own)]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert own.read_text() == "# Mine.\n"


@pytest.mark.parametrize("command", ["eqsel compile -t aarch64 <&-", "eqsel compile f.ll -t aarch64 >&-"])
def test_a_closed_stream_gives_a_message(command, tmp_path):
    done = shell(command, tmp_path)
    assert (done.returncode, done.stderr.endswith(b"is closed\n")) == (2, True), done.stderr


def test_any_name_can_be_shown_in_an_ascii_locale(tmp_path):
    (tmp_path / "f.s").write_bytes('"café": ret // é'.encode())
    done = shell("eqsel verify f.ll f.s -t aarch64", tmp_path, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert (done.returncode, done.stderr) == (0, b"")


def test_verify_names_the_file_that_it_cannot_read(tmp_path, capsys):
    (source := tmp_path / "broken.ll").write_text("define nothing")
    assert main(["verify", str(source), str(source), "-t", "aarch64"]) == 2
    assert "broken.ll: " in capsys.readouterr().err


def test_workers_end_with_the_command():
    """The pipe reaches its end only once each worker has gone."""
    program = (
        "import os, time; from eqsel.cli.workers import _in_workers;"
        "list(_in_workers(lambda _: (os.write(1, b'x'), time.sleep(60)), range(2), 2))"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        assert process.stdout.read(2) == b"xx"
        process.terminate()
        assert process.communicate(timeout=30)[0] == b""


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fork_waits_for_a_selection_in_another_thread():
    started, ended = threading.Event(), threading.Event()

    def select():
        with collector_paused():
            started.set()
            optimize(var("x", i32) * 77, "aarch64")
            ended.set()

    (thread := threading.Thread(target=select)).start()
    started.wait()
    if not (child := os.fork()):
        os._exit(0 if ended.is_set() and gc.isenabled() else 1)
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


def test_garbage_in_cycles_is_collected_between_selections(monkeypatch):
    monkeypatch.setattr("eqsel.collecting._MOST_UNEXAMINED", 10_000)
    monkeypatch.setattr(gc, "get_threshold", lambda: (700, 10, 10))  # A test of the launcher may have raised it.
    with collector_paused():
        cycle = threading.Event()
        cycle.itself, cycle.load = cycle, [[] for _ in range(20_000)]
        seen, cycle = weakref.ref(cycle), None
    assert seen() is None


def test_what_the_program_has_frozen_stays_frozen():
    gc.freeze()
    try:
        optimize(var("x", i32) * 77, "aarch64")
        assert gc.get_freeze_count() > 1000
    finally:
        gc.unfreeze()


def test_a_forked_worker_outlives_its_e_graphs(monkeypatch):
    monkeypatch.setattr("eqsel.rules.egraph.engine._USES_BEFORE_RESTART", 1)
    optimize(var("x", i32) * 77, "aarch64")
    if not (child := os.fork()):
        signal.alarm(60)
        for factor in (3, 5, 7):
            optimize(var("x", i32) * factor, "aarch64")
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def test_a_worker_that_ends_while_selecting_leaves_no_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    if not (child := os.fork()):
        with borrow_engine():
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert not list(tmp_path.iterdir())

"""The layers, the docs' examples, the cost tables, and what an install holds."""

import ast
import doctest
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter

import pytest

from eqsel.cli import main
from eqsel.targets import measure

from support.paths import ROOT
from support.tools import need, tool

LAYERS = ["terms", "rules", "targets", "extract", "eqsel"]


def installed_as(path):
    parts = path.relative_to(ROOT).parts
    return parts if parts[0] == "eqsel" else ("eqsel", *parts)


def imports(path):
    for statement in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(statement, ast.Import):
            yield from (each.name.split(".") for each in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            package = installed_as(path)[: -statement.level] if statement.level else ()
            module = [*package, *filter(None, (statement.module or "").split("."))]
            yield from ([*module, each.name] for each in statement.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for path in (ROOT / layer).rglob("*.py"):
        for name in (each for each in imports(path) if each[0] == "eqsel"):
            assert name[1:2] and name[1] in allowed, f"{path} imports {'.'.join(name)}"


def test_no_module_imports_itself_through_others():
    """Imports inside functions count, and so do those that only the type checker follows."""
    paths = [path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]
    modules = {".".join(installed_as(path)).removesuffix(".py").removesuffix(".__init__"): path for path in paths}

    def module_of(name):
        return ".".join(name) if ".".join(name) in modules else ".".join(name[:-1])

    graph = {module: set(map(module_of, imports(path))) - {module} for module, path in modules.items()}
    TopologicalSorter(graph).prepare()  # It raises an error that lists the cycle.


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("eqsel.cli.cc", {"eqsel.terms", "argparse"}),
        ("eqsel.integrate.opt.improving", {"eqsel.rules.combine", "eqsel.rules.proof", "eqsel.targets"}),
        ("eqsel.program", {"eqsel.verify"}),
        ("eqsel.cli.parser", {"eqsel.rules"}),
        ("eqsel.cli.compile", {"egglog", "llvmlite", "z3", "bitwuzla", "hypothesis"}),
    ],
)
def test_heavy_libraries_wait_until_they_are_needed(module, absent):
    script = f"import sys, {module}; print(*{absent} & sys.modules.keys())"
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip()


@pytest.mark.parametrize("steps", [("select", "own"), ("own", "select")], ids=" then ".join)
def test_a_program_may_use_egglog_itself(steps):
    lines = {
        "select": "import eqsel; eqsel.optimize(eqsel.var('x', eqsel.i32) * 5, 'aarch64')",
        "own": "import egglog; egglog.bindings.EGraph(); egglog.EGraph().check(egglog.eq(egglog.i64(1) + 1).to(2))",
    }
    subprocess.run([sys.executable, "-c", "\n".join(lines[step] for step in steps)], check=True)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))], ids=lambda page: page.name
)
def test_examples_in_the_docs_run(page):
    text = page.read_text(encoding="utf-8").replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("*.md")), ids=lambda page: page.name)
def test_commands_in_the_docs_run(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for block in re.findall(r"(?s)```sh\n(.*?)```", page.read_text(encoding="utf-8")):
        for name, *arguments in filter(None, (shlex.split(line, comments=True) for line in block.splitlines())):
            if name == "clang-22":
                tool(name, *arguments)
            assert name != "eqsel" or main(arguments) == 0, arguments


@pytest.mark.parametrize("table", measure.tables(), ids=lambda table: table.cpu)
def test_cost_table_is_what_llvm_mca_says(table):
    need(measure.MCA)
    assert measure.path_of(table).read_text() == measure.measured(table, measure.tables()[table])


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a new repository, so that what is not yet committed is tested too."""
    copy = tmp_path_factory.mktemp("repository")
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, copy / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All"],
    ):
        tool("git", "-C", copy, *command)
    return copy


def compiles_the_example(site, folder):
    script = f"import sys; sys.path.insert(0, {str(site)!r}); import eqsel.cli as cli\n"
    script += "assert cli.__file__.startswith(sys.path[0]); sys.exit(cli.main())"
    command = [sys.executable, "-c", script, "compile", ROOT / "examples" / "pixels.ll", "-t", "x86-64-v3"]
    return b"vpmulhrsw" in subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout


def test_wheel_holds_every_file_and_works_from_another_folder(repository, tmp_path):
    tool(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, repository)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        held = {name for name in wheel.namelist() if ".dist-info" not in name}
    files = [path for layer in LAYERS for path in (ROOT / layer).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert held == {"/".join(installed_as(path)) for path in files}
    assert compiles_the_example(tmp_path / "site", tmp_path)


def test_python_run_in_a_clone_finds_all_its_packages(repository):
    script = "import eqsel.terms; print(eqsel.terms.__file__)"
    found = subprocess.run([sys.executable, "-c", script], cwd=repository, capture_output=True, text=True, check=True)
    assert found.stdout.strip() == str(repository / "terms" / "__init__.py")


def test_install_from_a_git_url(repository, tmp_path):
    tool(
        sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", f"git+{repository.as_uri()}"
    )
    assert compiles_the_example(tmp_path / "site", tmp_path)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))], ids=lambda page: page.name
)
def test_every_name_that_the_docs_import_exists(page):
    text = page.read_text(encoding="utf-8")
    imports = re.findall(r"from (eqsel[\w.]*) import \(?([\w, ]+)", text)
    dotted = [f"{module}.{name.split()[0]}" for module, names in imports for name in names.split(",") if name.strip()]
    for name in (*dotted, *re.findall(r"`(eqsel(?:\.\w+)+)`", text)):
        assert pkgutil.resolve_name(name) is not None

"""A job runs when its inputs change, whatever its `sources` say."""

import ast
import json

import pytest

from pipegen.inventory.imports import PythonText
from tests.selection.support import changing, edit, names, render
from tests.support.paths import REPOSITORY

TEST = "import pytest\n\n@pytest.mark.{}\ndef test_a(): pass\n"


@pytest.fixture
def tested(project):
    project.append("platforms/pipegen.yml", "changes: {ignore: [tests/docs/]}\n")
    project.append("platforms/pipegen.yml", "tests: {mounts: [/work]}\n")
    project.jobs("""
        defaults: {sources: [app/]}
        jobs:
          lora: {commands: [pytest /work/tests/lora]}
          docs: {commands: [pytest tests/docs/test_d.py]}
          slow: {commands: [pytest tests -m slow]}
    """)
    project.write("tests/lora/test_a.py", TEST.format("fast"))
    project.write("tests/docs/test_d.py", TEST.format("fast"))
    project.write("tests/speech/test_s.py", TEST.format("slow"))
    return project


@pytest.mark.parametrize(
    ("file", "content", "selected"),
    [
        ("tests/lora/test_a.py", TEST.format("other"), ["lora"]),
        ("tests/lora/test_new.py", TEST.format("slow"), ["lora", "slow"]),
        ("tests/docs/test_d.py", TEST.format("other"), ["docs"]),
        ("tests/speech/test_s.py", "def broken(", ["slow"]),
        ("tests/conftest.py", "", ["lora", "docs", "slow"]),
    ],
)
def test_a_changed_test_file_selects_the_jobs_that_run_it(tested, file, content, selected):
    tested.commit()
    tested.write(file, content)
    tested.commit()
    assert names(render(tested, "--base", "HEAD~1")) == selected


def test_a_list_outside_git_selects_by_tests_too(tested):
    assert names(changing(tested, "tests/lora/test_a.py")) == ["lora"]


def test_the_bases_mounts_count(tested):
    tested.commit()
    tested.write(
        "platforms/pipegen.yml", tested.read("platforms/pipegen.yml").replace("/work", "/x")
    )
    edit(tested, "tests/lora/test_a.py")
    assert "lora" in names(render(tested, "--base", "HEAD~1"))


TEST_FILE = "tests/a/test_a.py"


@pytest.fixture
def repository(project):
    """Writes and commits files. `lint` runs for every file, so none is unwatched."""

    def write(files, command="pytest tests/a", changes=None, lint=True):
        jobs = {"a": {"sources": ["x/"], "commands": [command]}}
        jobs |= {"b": {"sources": ["y/"], "commands": ["true"]}}
        project.jobs(
            json.dumps({"jobs": jobs | ({"lint": {"commands": ["true"]}} if lint else {})})
        )
        project.append("platforms/pipegen.yml", f"changes: {json.dumps(changes or {})}\n")
        for name, content in ({TEST_FILE: "def test_a(): pass\n"} | files).items():
            project.write(name, content)
        project.commit()
        return project

    return write


def decision(project, job="a"):
    """For the edits in the work tree."""
    result = project.run(
        "explain", job, "--platform=amd", "--level=ready", "--base=HEAD", "--format=json"
    )
    [found] = result.ok().json["pipelines"]
    return found["code"], found["reason"]


def code_after_edit(project, path):
    project.write(path, (project.path / path).read_bytes() + b"\n# edited\n")
    code, _ = decision(project)
    project.git("checkout", "--", path)
    return code


@pytest.mark.parametrize(
    ("test", "files"),
    [
        ("if True: import os, app.m as m", {}),
        ("from app \\\n  import m", {}),
        (b"\xef\xbb\xbffrom app import (\r\n  m,\r\n)\r\n", {}),
        (b"# coding: latin-1\nX = '\xe9'\nimport app.m\n", {}),
        ("import app.m\ntype Newer = than_this_python[", {}),
        ("from app import *", {"app/__init__.py": '__all__ = ["m"]'}),
        ("from app import X", {"app/__init__.py": "from . import m\nX = m.X\n"}),
        ("from app import X", {"app/__init__.py": "def __getattr__(_):\n  from .m import X\n"}),
        ("import app\napp.X", {"app/__init__.py": "from .m import *\nfrom .other import *\n"}),
        (
            "from app import Y",
            {"app/__init__.py": "from .s import Y", "app/s/__init__.py": "from ..m import X as Y"},
        ),
        ("from app import f", {"app/__init__.py": "from .f import f\nfrom .m import X as f"}),
        ("mock.patch('app.m.X')", {}),
        ("pytest.importorskip('app.m')", {}),
    ],
)
def test_each_way_to_import_a_module_selects_the_job(repository, test, files):
    project = repository({TEST_FILE: test, "app/m.py": "X = 1", "app/other.py": "Z = 1"} | files)
    assert code_after_edit(project, "app/m.py") == "import-changed"
    assert code_after_edit(project, "app/other.py") == "sources-unchanged"


def test_comments_strings_and_other_packages_are_not_imports(repository):
    test = '"""\nimport app.m\n"""\n# import app.m\nX = "from app import m"\nimport m\n'
    project = repository({TEST_FILE: test, "app/m.py": "", "app/__init__.py": ""})
    assert code_after_edit(project, "app/m.py") == "sources-unchanged"


def test_the_scanner_finds_the_imports_that_python_does():
    for file in (REPOSITORY / "tests/selection").glob("*.py"):
        expected = {
            (
                getattr(node, "level", 0),
                ".".join(filter(None, [getattr(node, "module", ""), a.name])),
            )
            for node in ast.walk(ast.parse(file.read_bytes()))
            if isinstance(node, (ast.Import, ast.ImportFrom))
            for a in node.names
        }
        found = PythonText(file.read_bytes()).statements
        assert {(each.level, ".".join(each.names)) for each in found} == expected


@pytest.mark.parametrize(
    ("changes", "codes"),
    [
        ({}, ["tests-changed", "import-changed", "sources-unchanged"]),
        ({"imports": "all"}, ["tests-changed", "import-changed", "import-changed"]),
        ({"imports": "none"}, ["tests-changed", "sources-unchanged", "sources-unchanged"]),
        (
            {"imports": "all", "ignore": ["app/m.py", "tests/"]},
            ["ignored-changes"] * 2 + ["import-changed"],
        ),
    ],
)
def test_the_settings_say_how_far_imports_count(repository, changes, codes):
    files = {TEST_FILE: "import util, app.m", "tests/a/util.py": "import base", "tests/base.py": ""}
    project = repository(files | {"app/m.py": "from . import n", "app/n.py": ""}, changes=changes)
    assert [code_after_edit(project, p) for p in ("tests/base.py", "app/m.py", "app/n.py")] == codes


@pytest.mark.parametrize(
    ("test", "code"), [("test_x", "tests-changed"), ("test_m", "sources-unchanged")]
)
def test_a_module_beside_its_own_test_is_not_test_support(repository, test, code):
    files = {f"qa/{test}.py": "from . import m", "qa/m.py": "from . import n", "qa/n.py": ""}
    assert code_after_edit(repository(files, "pytest qa"), "qa/n.py") == code


def test_a_moved_module_selects_who_imported_it_and_the_reason_is_the_chain(repository):
    files = {TEST_FILE: "import tests.util", "tests/util.py": "import app.m", "app/m.py": "X = 1"}
    project = repository(files, changes={"imports": "all"})
    project.git("mv", "app/m.py", "app/n.py")
    chain = f"{TEST_FILE} imports tests/util.py, which imports app/m.py, which changed"
    assert decision(project) == ("import-changed", chain)


def test_the_base_judges_an_edit_of_the_depth_and_the_lock_and_diff_show_it(repository):
    project = repository({TEST_FILE: "import app.m", "app/m.py": ""})
    project.run("lock").ok()
    project.commit()
    settings = project.read("platforms/pipegen.yml")
    project.write("platforms/pipegen.yml", settings.replace("{}", "{imports: none}"))
    assert "changed `changes.imports`" in project.run("check").stderr
    diff = project.run("diff").stdout
    assert "changes.imports" in diff
    assert "a no longer runs for 1 file under app/" in diff
    project.write("app/m.py", "X = 2")
    assert decision(project)[1].endswith("imports app/m.py, which changed, by the base's rules")


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("bash ci/outer.sh", {"ci/outer.sh": "cd ci && . ./run.sh"}),
        ("make check", {"Makefile": "check:\n\tsh ci/run.sh\n"}),
        ("bash ci/$NAME.sh", {}),
        ('[ -z "$MORE" ] || ci/run.sh', {}),
        ("bash ${DIR:-ci}/outer.sh", {"ci/outer.sh": "bash ci/run.sh"}),
    ],
)
def test_a_script_that_the_job_may_run_selects_it(repository, command, files):
    files |= {"ci/run.sh": "true", "other/tool.sh": ""}
    project = repository(files, command, changes={"ignore": ["ci/"]})
    assert code_after_edit(project, "other/tool.sh") == "sources-unchanged"
    for path in files.keys() - {"other/tool.sh"}:
        assert code_after_edit(project, path) == "script-changed"
    project.git("rm", "ci/run.sh")
    assert decision(project)[0] == "script-changed"


def test_a_plugin_that_only_pythonpath_finds_is_an_input(repository):
    project = repository({"lib/extra.py": ""}, "PYTHONPATH=lib pytest -p extra tests/a")
    assert code_after_edit(project, "lib/extra.py") == "tests-changed"


def test_a_setup_steps_script_selects_the_jobs_that_wait_for_it(project, repository):
    project.append("platforms/amd.yml", "setup: {image: {queue: cpu, commands: [ci/build.sh]}}\n")
    assert code_after_edit(repository({"ci/build.sh": ""}), "ci/build.sh") == "setup-changed"


@pytest.mark.parametrize(
    "command", ["pytest tests/${SUITE:-b}", "pytest tests -m ${MARK:-b}", "tox"]
)
def test_a_job_that_may_run_a_test_counts_as_running_it(repository, command):
    test = "import app.m\ndef test_a(): pass"
    project = repository({TEST_FILE: test, "tests/b/test_b.py": "", "app/m.py": ""}, command)
    assert code_after_edit(project, "app/m.py") == "import-changed"


def test_a_change_that_takes_away_settings_or_the_last_test_selects_the_job(repository):
    settings = "[tool.pytest.ini_options]\nmarkers = ['slow']\n"
    files = {"pyproject.toml": settings, TEST_FILE: TEST.format("slow")}
    project = repository(files, "pytest tests -m slow")
    for path, content in [("pyproject.toml", "[project]\n"), (TEST_FILE, TEST.format("fast"))]:
        project.write(path, content)
        assert decision(project) == ("tests-changed", f"its tests changed: {path}")
        project.git("checkout", "--", path)


@pytest.mark.parametrize(
    ("other_job", "files", "selected"),
    [
        ("levels: [merge], sources: [z/]", ["needs.txt"], ["a", "b"]),
        ("levels: [merge], sources: [z/]", ["needs.txt", "x/a.py"], ["a", "b"]),
        ("levels: [merge], sources: [needs.txt]", ["needs.txt"], []),
        ("levels: [merge], before: [pytest tests/c]", ["app/m.py"], []),
        ("levels: [merge], before: [tox]", ["app/m.py"], ["a", "b"]),
        ("levels: [ready]", ["needs.txt"], ["c"]),
        ("levels: [ready], skip: true", ["needs.txt"], ["a", "b", "c"]),
    ],
)
def test_a_file_that_nothing_watches_runs_everything(repository, other_job, files, selected):
    written = {"tests/c/test_c.py": "import app.m", "app/m.py": "", "x/a.py": "", "needs.txt": ""}
    written["platforms/jobs/more.yml"] = f"jobs: {{c: {{{other_job}, commands: [c]}}}}"
    result = changing(repository(written, lint=False), *files)
    assert names(result) == selected
    assert ("everything runs: no job watches" in result.stderr) == ("b" in selected)


def test_the_base_judges_a_file_that_the_change_starts_to_ignore(repository):
    project = repository({"needs.txt": ""}, lint=False)
    settings = project.read("platforms/pipegen.yml")
    project.write("platforms/pipegen.yml", settings.replace("{}", "{ignore: [needs.txt]}"))
    assert code_after_edit(project, "needs.txt") == "unwatched-file"


def test_selection_tests_see_the_inputs(repository):
    project = repository({TEST_FILE: "import app.m", "app/m.py": ""}, lint=False)
    case = "selection_tests: {m: {level: [ready], files: [app/m.py], runs_only: [%s]}}\n"
    project.append("platforms/pipegen.yml", case % "b")
    assert f'"a" runs in amd/ready, cuda/ready: {TEST_FILE} imports' in project.run("check").stderr


def test_report_and_explain_show_what_the_lists_omit(repository):
    files = dict.fromkeys(
        ["x/in.py", "app/m.py", "app/n.py", "csrc/a/k.cu", "csrc/k.md", "docs/a"], ""
    )
    files[TEST_FILE] = "import app.m\nfrom x import *"
    project = repository(files, changes={"ignore": ["docs/", "**/*.md"]})
    project.write("untracked/file", "")
    unwatched = project.run("report", "--format=json").ok().json["unwatched"]
    assert unwatched == {"folders": {"csrc/": 1}, "files": ["app/n.py"]}
    for kind in ("text", "markdown", "html"):
        assert "csrc" in project.run("report", "--format", kind).ok().stdout
    [found, *_] = project.run("explain", "a", "--format=json").ok().json["pipelines"]
    assert found["imports"] == [{"file": "app/m.py", "via": [TEST_FILE]}]
    assert f"app/m.py                      {TEST_FILE}" in project.run("explain", "a").stdout


ENTRY_POINTS = {
    "pyproject.toml": '[project.entry-points.pytest11]\nx = "app.m"\n',
    "app/pyproject.toml": '[tool.poetry.plugins."pytest11"]\nx = "m:plugin"\n',
    "setup.cfg": "[options.entry_points]\npytest11 =\n  x = app.m\nother =\n  y = app.n\n",
    "setup.py": 'setup(entry_points={"pytest11": ["x = app.m"], "other": ["y = app.n"]})',
}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        *(("pytest tests/a", {name: text}) for name, text in ENTRY_POINTS.items()),
        ("PYTEST_PLUGINS=other,app.m pytest tests/a", {}),
        ("pytest tests/a", {"conftest.py": "from app.m import *", "app/m.py": "import pytest"}),
    ],
)
def test_each_way_to_load_a_plugin_selects_the_job(repository, command, files):
    project = repository({"app/m.py": "", "app/n.py": ""} | files, command, {"imports": "none"})
    assert code_after_edit(project, "app/m.py") == "tests-changed"
    assert code_after_edit(project, "app/n.py") == "sources-unchanged"


def test_only_an_edit_of_its_entry_points_makes_setup_py_an_input(repository):
    project = repository({"setup.py": ENTRY_POINTS["setup.py"]})
    assert code_after_edit(project, "setup.py") == "sources-unchanged"
    project.write("setup.py", "setup()")
    assert decision(project) == ("tests-changed", "its tests changed: setup.py")


@pytest.mark.parametrize(
    ("command", "path", "files"),
    [
        ("PYTHONPATH=lib pytest -p extra tests/a", "lib/extra/__init__.py", {}),
        ("pytest --confcutdir=. tests/a", "conftest.py", {"tests/pytest.ini": ""}),
        ("pytest tests/a --doctest-glob='*.rst'", "tests/a/guide.rst", {}),
        ("pytest tests/a", "tests/db/fix.py", {"conftest.py": "pytest_plugins = found('tests')"}),
    ],
)
def test_what_pytest_finds_by_itself_selects_the_job(repository, command, path, files):
    assert code_after_edit(repository({path: ""} | files, command), path) == "tests-changed"


@pytest.mark.parametrize(
    "files",
    [
        {"lib/app/__init__.py": "def __getattr__(name): load({'m': '.core:m'}[name])"},
        {"lib/app/__init__.py": "from .core import m", "tests/app/__init__.py": ""},
        {"lib/app/__init__.py": "from .core import m", "app/__init__.py": "extend_path(a, b)"},
    ],
)
def test_a_lazy_package_or_one_with_a_namesake_is_followed(repository, files):
    project = repository({TEST_FILE: "from app import m", "lib/app/core.py": "m = 1"} | files)
    assert code_after_edit(project, "lib/app/core.py") == "import-changed"


@pytest.mark.parametrize("importer", ["conftest.py", "app/m.py", "tests/b/test_unmarked.py"])
def test_a_deleted_module_selects_the_job_however_deep_its_import_is(repository, importer):
    files = {TEST_FILE: "import app.m\n" + TEST.format("slow"), "app/m.py": "", "app/n.py": ""}
    project = repository(files | {importer: "import app.n"}, "pytest tests -m slow")
    assert code_after_edit(project, "app/n.py") == "sources-unchanged"
    project.git("rm", "app/n.py")
    assert decision(project)[0] == "import-changed"
    project.write(importer, "")
    assert "app/n.py" not in decision(project)[1]


@pytest.mark.parametrize(
    "command",
    [
        "python src/ci/run.py",
        "python -m ci.run",
        "python -m unittest ci.run.Case",
        "$PYTHON src/ci/run.py",
        "python -m cProfile src/ci/run.py",
        "python < src/ci/run.py",
        "for f in src/ci/r*.py; do python $f; done",
    ],
)
def test_a_python_script_and_its_imports_are_inputs(repository, command):
    files = {"src/ci/run.py": "import app.m", "app/m.py": "import app.n", "app/n.py": ""}
    project = repository(files, command)
    codes = [code_after_edit(project, path) for path in files]
    assert codes == ["script-changed", "import-changed", "sources-unchanged"]


@pytest.mark.parametrize("command", ["python -c 'import app.m'", "python - <<E\nimport app.m\nE"])
def test_the_imports_of_python_in_a_command_are_inputs(repository, command):
    assert code_after_edit(repository({"app/m.py": ""}, command), "app/m.py") == "import-changed"


@pytest.mark.parametrize(
    ("command", "path", "code"),
    [
        ("sbatch ci/run.sh", "ci/run.sh", "script-changed"),
        ("cat ci/run.sh | bash", "ci/run.sh", "script-changed"),
        ("PATH=ci:$PATH run.sh", "ci/run.sh", "script-changed"),
        ("export $(grep -v '^#' ci/vars)", "ci/vars", "script-changed"),
        ("while read a; do $a; done < ci/list", "ci/list", "script-changed"),
        ("export PATH=$PWD/ci/bin:$PATH; prepare", "ci/bin/prepare", "script-changed"),
        ("make -C ci $TARGET", "ci/Makefile", "script-changed"),
        ("nox -s gpu", "noxfile.py", "script-changed"),
        ("tox -c ci/tox.ini", "ci/tox.ini", "script-changed"),
        ("cd app && task test", "Taskfile.yml", "script-changed"),
        ("pytest @ci/list.txt", "ci/list.txt", "script-changed"),
        ("pytest $(cat ci/list.txt)", "ci/list.txt", "script-changed"),
        ("xargs pytest < ci/list.txt", "ci/list.txt", "script-changed"),
        ("true", ".buildkite/hooks/pre-command", "script-changed"),
        ("tool/x.py", "other/tool/x.py", "sources-unchanged"),
        ("chmod +x ci/*.sh", "ci/run.sh", "sources-unchanged"),
    ],
)
def test_a_script_that_another_program_runs_is_an_input(repository, command, path, code):
    assert code_after_edit(repository({path: ""}, command), path) == code


@pytest.mark.parametrize(
    "makefile",
    [
        "include mk/*.mk\n",
        "include $(wildcard mk/*.mk)\n",
        "test:\n\t$(eval A := 1)\n\tbash $(TOP)/ci/a.sh\n",
        "A := $(shell bash ci/a.sh)\ntest:\n\ttrue\n",
    ],
)
def test_a_script_behind_make_that_is_not_followed_is_an_input(repository, makefile):
    files = {"Makefile": makefile, "mk/a.mk": "test:\n\tci/a.sh\n", "ci/a.sh": "", "ci/b.sh": ""}
    project = repository(files, "make test")
    assert code_after_edit(project, "ci/a.sh") == "script-changed"
    assert code_after_edit(project, "ci/b.sh") == "sources-unchanged"


def test_a_python_script_without_a_suffix_has_imports(repository):
    project = repository({"bin/gen": "#!/usr/bin/env python3\nimport m", "bin/m.py": ""}, "bin/gen")
    assert code_after_edit(project, "bin/m.py") == "import-changed"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("PYTHONPATH=app pytest tests/a", {}),
        ("cd app && python -m pytest ../tests/a", {}),
        ("pytest tests/a", {TEST_FILE: "sys.path.insert(0, TOP / 'app')\nimport m"}),
        ("pytest tests/a", {"conftest.py": "sys.path.append('app')", "m.py": ""}),
    ],
)
def test_a_folder_that_the_job_puts_on_the_path_is_searched(repository, command, files):
    package = {"app/__init__.py": "", "app/m.py": "", "app/b/__init__.py": "", "app/b/m.py": ""}
    project = repository({TEST_FILE: "import m"} | package | files, command)
    assert code_after_edit(project, "app/m.py") == "import-changed"
    assert code_after_edit(project, "app/b/m.py") == "sources-unchanged"


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({TEST_FILE: "from app import X", "app/__init__.py": "from .m import *"}, "import-changed"),
        ({"conftest.py": "from app.m import *"}, "tests-changed"),
        ({"conftest.py": "manager.import_plugin('app.m')"}, "tests-changed"),
    ],
)
def test_a_file_counts_for_what_it_held_before_the_change(repository, files, code):
    old = "X = 1" if code == "import-changed" else "import pytest"
    project = repository({"app/m.py": old} | files)
    project.write("app/m.py", "raise SystemError")
    assert decision(project)[0] == code


def test_a_buildkite_plugin_in_the_repository_is_an_input(repository):
    project = repository({"ci/plugin/hooks/command": "", "ci/other/hooks/command": ""})
    jobs = project.read("platforms/jobs/jobs.yml")
    project.jobs(jobs.replace('"sources"', '"plugins": ["./ci/plugin"], "sources"'))
    project.commit()
    assert code_after_edit(project, "ci/plugin/hooks/command") == "script-changed"
    assert code_after_edit(project, "ci/other/hooks/command") == "sources-unchanged"

import hashlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipegen.lock.model import Lock, Record
from pipegen.lock.snapshot import PartName
from pipegen.lock.text import format_lock, read_lock

LOCK = "platforms/pipegen.lock"
JOBS = "platforms/jobs/jobs.yml"


def job(name, command=None):
    return f"  {name}:\n    timeout_in_minutes: 5\n    commands: [{command or f'./{name}.sh'}]\n"


def jobs(*names):
    return "jobs:\n" + "".join(map(job, names))


def replace(project, name, old, new):
    assert old in project.read(name)
    project.write(name, project.read(name).replace(old, new))


@pytest.fixture
def locked(project):
    project.jobs(jobs("a", "b", "c"))
    project.run("lock").ok()
    return project


def test_totals_are_the_job_count_and_the_hash_of_the_json(project):
    project.jobs(jobs("a", "b") + "    parallelism: 3\n")
    project.run("lock").ok()
    rendered = project.run("render", "amd", "--level=ready", "--format=json").stdout
    digest = hashlib.sha256(rendered.encode()).hexdigest()
    assert f"total amd/ready jobs=4 sha256={digest}\n" in project.read(LOCK)
    assert re.findall(r"^job amd/ready (\w+) [0-9a-f]{12}$", project.read(LOCK), re.M) == ["a", "b"]


def test_a_version_1_lock_is_read_for_ever(folder):
    """If this fails, add a version. Do not change the text."""
    folder.write("platforms/pipegen.yml", "version: 1\nlevels: [pr]\npipeline: {env: {B: é, A: 1}}")
    folder.write(
        "platforms/cpu.yml",
        "hardware: {small: {queue: cpu}}\ndefaults: {hardware: small}\n"
        "setup: {image: {queue: cpu, timeout_in_minutes: 5, commands: [make]}}",
    )
    folder.jobs(jobs("unit") + "    group: All tests\n")
    folder.write(
        LOCK,
        """
        version: 1
        total cpu/pr jobs=1 sha256=35d3acc00e302de546bf5042de4a7a098c12430d143b94b47710f8b3d228afe1
        fields cpu/pr 93326b9b5765
        setup cpu/pr image 3cce03bc1fb9
        group cpu/pr "All tests" fdc570968457
        job cpu/pr unit 8b902a9e547d
        """,
    )
    assert folder.run("check").ok().findings == []


@given(st.text(min_size=1), st.text(min_size=1), st.text())
def test_any_names_survive_the_file(pipeline, name, file):
    rules = (("sources", "1" * 12),)
    lock = Lock((), (Record(pipeline, PartName("job", name), "0" * 12, file, rules),))
    assert read_lock("lock", format_lock(lock).encode()) == lock


RULES = """\
version: 1
levels:
  ready: {when: 'build.branch != "main"', parts: {a: "false"}}
  merge: {run_all_when: "false"}
paths: {core: [core/, lib/]}
changes: {ignore: [docs/], run_all: [docker/]}
rules: {dead-path: "off"}
"""


@pytest.fixture
def with_rules(project):
    project.write("platforms/pipegen.yml", RULES)
    project.jobs(jobs("a") + "    sources: [core, app/]\n")
    project.run("lock").ok()
    return project


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ('"main"', '"mian"', "changed `when`"),
        ('{a: "false"}', "{}", "changed `parts`"),
        ('run_all_when: "false"', "", "changed `run_all_when`"),
        ("[docs/]", "[docs/, app/]", "changed `changes.ignore`"),
        ("run_all: [docker/]", "", "changed `changes.run_all`"),
        ("[docker/]", "[docker/], push_base: parent", "changed `changes.push_base`"),
        ("core/, lib/", "core/", "changed the sources of a"),
        ("core/, lib/", "lib, ./core", None),
        ("build.branch !=", "build.branch   !=", None),
    ],
)
def test_the_lock_records_the_selection_rules(with_rules, old, new, difference):
    totals = re.findall("total .*", with_rules.read(LOCK))
    replace(with_rules, "platforms/pipegen.yml", old, new)
    findings = with_rules.run("check").findings
    assert bool(findings) == bool(difference)
    assert all(f": {difference}; see" in finding for finding in findings)
    with_rules.run("lock").ok()
    with_rules.run("check", "--strict").ok()
    assert re.findall("total .*", with_rules.read(LOCK)) == totals


def test_a_first_rule_is_drift_too(locked):
    locked.append("platforms/pipegen.yml", "changes: {ignore: [app/]}\n")
    assert "amd/ready: changed `changes.ignore`; see" in locked.run("check").stderr


def test_a_version_1_lock_passes_with_a_note_until_it_is_rewritten(with_rules):
    current = with_rules.read(LOCK)
    old = re.sub(r"(?m)^fields .*\n| sources=\w+", "", current).replace("version: 2", "version: 1")
    with_rules.write(LOCK, old)
    assert "format 1" in with_rules.run("check", "--strict").ok().stderr
    with_rules.run("lock").ok()
    assert with_rules.read(LOCK) == current
    assert "format 1" not in with_rules.run("check").stderr


def test_lock_says_what_it_accepts_and_leaves_a_good_lock_alone(locked):
    written = (locked.path / LOCK).stat().st_ino
    assert "is up to date" in locked.run("lock").ok().stderr
    assert (locked.path / LOCK).stat().st_ino == written
    locked.jobs(jobs("a", "b", "d"))
    assert "amd/ready: added d; removed c\n" in locked.run("lock").ok().stderr


def test_a_broken_catalogue_leaves_the_lock_as_it_was(locked):
    before = locked.read(LOCK)
    locked.append(JOBS, "oops: 1\n")
    assert locked.run("lock").status == 1
    assert locked.read(LOCK) == before


def test_the_example_is_not_written_to(folder):
    assert folder.run("--example", "lock").status == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: b"",
        lambda text: b"\xff\x00\x9c",
        lambda text: text[:-8],
        lambda text: text.replace(b"version: 2", b"version: two"),
        lambda text: text + b'job amd/ready "\\x" 000000000000\n',
        lambda text: b"<<<<<<< ours\n" + text + b"=======\n" + text + b">>>>>>> theirs\n",
    ],
)
def test_a_damaged_lock_fails_check_and_is_repaired_but_never_blocks_render(locked, damage):
    good = locked.read(LOCK)
    locked.write(LOCK, damage(good.encode()))
    [finding] = locked.run("check").findings
    assert re.match(rf"{LOCK}:\d+:1: error: .*`pipegen lock`.*\[damaged-lock\]", finding)
    assert locked.render()["steps"]
    locked.run("lock").ok()
    assert locked.read(LOCK) == good


def test_a_lock_cut_off_at_a_line_is_drift(locked):
    locked.write(LOCK, locked.read(LOCK).rpartition("job cuda/merge c")[0])
    [finding] = locked.run("check").findings
    assert "cuda/merge: added c" in finding


@pytest.mark.parametrize("command", ["check", "lock"])
def test_a_newer_lock_is_neither_read_nor_replaced(locked, command):
    replace(locked, LOCK, "version: 2", "version: 3")
    [finding] = locked.run(command).findings
    assert "upgrade pipegen [lock-version]" in finding
    assert "version: 3" in locked.read(LOCK)


def test_a_checkout_with_windows_line_ends_passes(locked):
    locked.write(LOCK, locked.read(LOCK).replace("\n", "\r\n").encode())
    locked.run("check").ok()


def merge(project, ours, theirs):
    """Lock an edit on each of two branches, merge them, and say whether git could."""
    base = project.commit()
    for branch, edit in (("theirs", theirs), ("ours", ours)):
        project.git("switch", "--quiet", "--create", branch, base)
        edit(project)
        project.run("lock").ok()
        project.commit(branch)
    try:
        project.git("merge", "--no-edit", "theirs")
    except AssertionError:
        return False
    return True


def change(name, command="./other.sh"):
    return lambda project: replace(project, JOBS, job(name), job(name, f"{command} {name}"))


def insert(name, before):
    return lambda project: replace(project, JOBS, job(before), job(name) + job(before))


def new_file(name, more=""):
    return lambda project: project.write(f"platforms/jobs/{name}.yml", jobs(name) + more)


def append(name):
    return lambda project: project.write(JOBS, project.read(JOBS) + job(name))


def test_lock_settles_a_real_conflict(locked):
    assert not merge(locked, change("a"), change("c"))
    assert "conflict markers" in locked.run("check").stderr
    locked.run("lock").ok()
    locked.run("check").ok()


@pytest.fixture
def without_totals(locked):
    locked.append("platforms/pipegen.yml", "lock: {totals: false}\n")
    locked.run("lock").ok()
    return locked


def test_without_totals_only_the_jobs_are_kept(without_totals):
    lines = [line for line in without_totals.read(LOCK).splitlines() if line and line[0] != "#"]
    assert {line.split()[0] for line in lines} == {"version:", "job"}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (change("a"), change("b")),
        (change("a"), insert("new", before="c")),
        (change("c"), new_file("later")),
        (change("a"), new_file("earlier")),
        (insert("x", before="b"), insert("y", before="c")),
        (insert("x", before="a"), new_file("earlier")),
    ],
)
def test_neighbours_merge_even_where_git_attributes_are_ignored(without_totals, ours, theirs):
    without_totals.write(".git/info/attributes", "pipegen.lock merge=text\n")
    without_totals.git("init", "--quiet")
    assert merge(without_totals, ours, theirs)
    without_totals.run("check").ok()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (new_file("x"), new_file("y")),
        (new_file("y"), new_file("x")),
        (new_file("x"), append("d")),
        (new_file("y", "    group: New\n"), new_file("x", "    group: New\n")),
        (new_file("y", "    group: One\n"), new_file("x", "    group: Two\n")),
    ],
)
def test_additions_at_one_place_merge(without_totals, ours, theirs):
    assert merge(without_totals, ours, theirs)
    without_totals.run("check").ok()


def test_a_merge_never_hides_that_both_branches_reached_one_job(without_totals):
    def requeue(project):
        replace(project, "platforms/amd.yml", "queue: mi300", "queue: mi325")

    assert merge(without_totals, change("a"), requeue)
    assert "amd/ready: changed a" in without_totals.run("check").stderr


def test_existing_git_attributes_are_kept(locked):
    locked.write("platforms/.gitattributes", "*.yml text")
    locked.append("platforms/pipegen.yml", "lock: {totals: false}\n")
    locked.run("lock").ok()
    locked.run("lock").ok()
    lines = locked.read("platforms/.gitattributes").splitlines()
    assert [line for line in lines if line[0] != "#"] == ["*.yml text", "pipegen.lock merge=union"]


def test_turning_totals_on_asks_for_them(without_totals):
    replace(without_totals, "platforms/pipegen.yml", "false", "true")
    assert "no job count and render hash are locked" in without_totals.run("check").stderr

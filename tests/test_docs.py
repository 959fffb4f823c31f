"""The manual's examples are run.

Each page gets an empty folder. The guides share one project: each gets it as `start.md` leaves it.

- A fenced block with `title="FILE"` is written to that file. A `diff` block edits the file, or adds
  to its end if every line starts with `+`. Its first line may name the file, after `---`.
- In a `console` block, each `$` line is run with bash and must print the lines after it, where
  `...` stands for any lines.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
START = REPOSITORY / "docs/guide/start.md"
BLOCK = re.compile(r"^(`{3,})(.*?)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


def name_of(page):
    return page.relative_to(REPOSITORY).as_posix()


def read(page):
    return page.read_text(encoding="utf-8")


def output_of(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder.path,
        env={**os.environ, **GIT_IDENTITY, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return "".join(f"{line.rstrip()}\n" for line in done.stdout.splitlines())


def edited(text, diff):
    lines = diff.splitlines()[diff.startswith("--- ") :]
    old = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("+"))
    new = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("-"))
    if not old:
        return text + new
    assert text.count(old) == 1, f"{diff}\ndoes not fit\n{text}"
    return text.replace(old, new)


def run_console(block, folder):
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        pattern = "".join(
            r"(?:.*\n)*?" if line == "..." else f"{re.escape(line)}\n" for line in shown
        )
        output = output_of(command, folder)
        assert re.fullmatch(pattern, output), f"$ {command}\n{output}"


def follow(page, folder):
    for _, info, body in BLOCK.findall(read(page)):
        if info == "console":
            run_console(body, folder)
        elif title := re.search(r'title="(.+?)"', info):
            text = edited(folder.read(title[1]), body) if info.startswith("diff") else body
            folder.write(title[1], text.encode())


@pytest.fixture
def guide_project(tmp_path_factory, folder):
    """The project that `start.md` makes. It is made once, and copied for each guide."""
    made = tmp_path_factory.getbasetemp() / "guide-project"
    if made.exists():
        shutil.copytree(made, folder.path, dirs_exist_ok=True)
    else:
        follow(START, folder)
        shutil.copytree(folder.path, made)
    return folder


@pytest.mark.parametrize("page", sorted(START.parent.glob("*.md")), ids=name_of)
def test_guides(page, guide_project):
    if page != START:
        follow(page, guide_project)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.parent != START.parent and "```console" in read(page)],
    ids=name_of,
)
def test_examples(page, folder):
    follow(page, folder)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", read(page))):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

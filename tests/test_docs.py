"""The manual's examples are run, one scratch folder a page.

A fenced block with `title="FILE"` is written to that file. In a `console` block, each `$` line is
run with bash and must print the lines after it, where `...` stands for any lines.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pipegen.catalog.json_schema import FILE_MODELS, json_schema
from pipegen.cli.commands import COMMANDS
from tests.support.paths import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(`{3,})(.*?)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def output_of(command, folder):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder.path,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return "".join(f"{line.rstrip()}\n" for line in done.stdout.splitlines())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in read(page)], ids=lambda page: page.name
)
def test_examples(page, folder):
    for _, info, body in BLOCK.findall(read(page)):
        if title := re.search(r'title="(.+?)"', info):
            folder.write(title[1], body.encode())
        for example in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if info == "console" else ():
            command, *shown = example.splitlines()
            pattern = "".join(
                r"(?:.*\n)*?" if line == "..." else f"{re.escape(line)}\n" for line in shown
            )
            output = output_of(command, folder)
            assert re.fullmatch(pattern, output), f"$ {command}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", read(page))):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_command_and_catalogue_field_is_in_the_manual():
    manual = "".join(map(read, PAGES))
    schemas = [json_schema(kind) for kind in FILE_MODELS]
    models = [model for schema in schemas for model in (schema, *schema["$defs"].values())]
    fields = {field for model in models for field in model.get("properties", ())}
    assert [
        field for field in sorted(fields) if not re.search(rf"[`. {{]{field}[`:]", manual)
    ] == []
    assert [
        name for name in COMMANDS if f"`{name}" not in read(REPOSITORY / "docs/commands.md")
    ] == []

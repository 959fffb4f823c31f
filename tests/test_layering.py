"""Imports point one way, as docs/architecture.md says."""

import ast
import subprocess
import sys
from collections import Counter

from tests.support.paths import REPOSITORY

LAYERS = [
    {"__main__", "__init__"},
    {"cli"},
    {"api", "models", "pytest_plugin"},
    {"importer", "starter"},
    {"review"},
    {"builds"},
    {"upload", "explain"},
    {"rules"},
    {"selection"},
    {"lock"},
    {"inventory"},
    {"project"},
    {"render"},
    {"jobscript"},
    {"plan"},
    {"catalog"},
    {"dialects"},
    {"repository"},
    {"buildkite"},
    {"pytest_cli"},
    {"shell", "yaml"},
    {"text"},
    {"findings"},
    {"data", "limits", "workers"},
]


def depth(name):
    return next((index for index, layer in enumerate(LAYERS) if name in layer), len(LAYERS))


def test_no_package_imports_one_above_or_beside_it():
    upward = []
    for file in (REPOSITORY / "pipegen").rglob("*.py"):
        own = file.relative_to(REPOSITORY / "pipegen").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pipegen."):
                other = node.module.split(".")[1]
                if other != own and depth(other) <= depth(own) and depth(other) < len(LAYERS):
                    upward.append((file.name, node.module))
    assert upward == []


def test_only_the_rules_import_a_single_rule():
    files = (REPOSITORY / "pipegen").rglob("*.py")
    users = [file for file in files if "from pipegen.rules.checks" in file.read_text("utf-8")]
    assert [file for file in users if not file.is_relative_to(REPOSITORY / "pipegen/rules")] == []


def test_no_two_classes_share_a_public_name():
    files = (REPOSITORY / "pipegen").rglob("*.py")
    nodes = (node for file in files for node in ast.parse(file.read_bytes()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def modules_after(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pipegen", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_commands_import_only_what_they_use():
    assert not modules_after("--version") & {"pydantic", "yaml", "minijinja"}
    render = modules_after("--example", "render", "amd", "--level=merge")
    assert "pydantic" in render
    assert not render & {"jsonschema", "buildkite_sdk", "httpx", "regex", "pipegen.repository.git"}

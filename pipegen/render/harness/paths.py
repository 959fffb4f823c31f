"""Paths and globs of the catalogue, in the forms that the harness's shell takes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from pipegen.buildkite.globs import GlobError, compile_glob
from pipegen.buildkite.steps import MATRIX_TOKEN

_MOST_ALTERNATIVES = 64
# The braces of a variable or a matrix token are not a glob's.
_GLOB_TOKEN = re.compile(
    rf"\$\{{[^}}]*\}}|{MATRIX_TOKEN.pattern}|\\.|\[(?:\\.|[^\]\\])*\]|\*\*+|.", re.DOTALL
)
_WORD_TOKEN = re.compile(r"\\\$|\$?\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})|[\\\"`$]", re.ASCII)


def shell_word(path: str) -> str:
    """`path` in quotes. The job expands its variables and `~`, and fails if one has no value."""

    def spell(token: re.Match[str]) -> str:
        name = token[1] or token[2]
        return f"${{{name}:?}}" if name else "\\" + token[0][-1]

    return '"' + _WORD_TOKEN.sub(spell, re.sub(r"^~(?=/|\Z)", "${HOME}", path)) + '"'


def shell_globs(glob: str) -> list[str]:
    """Patterns for `pipegen_each` that together match what the agent matches with `glob`."""
    compile_glob(glob)
    tokens = [token[0] for token in _GLOB_TOKEN.finditer(glob)]
    spelt = (pattern for choice in _choices(tokens) for pattern in _patterns("", choice))
    patterns = list(islice(spelt, _MOST_ALTERNATIVES + 1))
    if len(patterns) > _MOST_ALTERNATIVES:
        raise GlobError(f"it has more than {_MOST_ALTERNATIVES} alternatives")
    return list(dict.fromkeys(patterns))


def _choices(tokens: list[str]) -> Iterator[list[str]]:
    """The glob once for each way through its braces."""
    pending = [tokens]
    while pending:
        if "{" not in (tokens := pending.pop()):
            yield tokens
            continue
        cuts, depth = [tokens.index("{")], 0
        for at in range(cuts[0], len(tokens)):
            depth += (tokens[at] == "{") - (tokens[at] == "}")
            if (depth, tokens[at]) == (1, ",") or not depth:
                cuts.append(at)
            if not depth:
                break
        else:
            raise GlobError("a { is never closed")
        head, tail = tokens[: cuts[0]], tokens[cuts[-1] + 1 :]
        pending += reversed([head + tokens[a + 1 : b] + tail for a, b in pairwise(cuts)])


def _patterns(done: str, tokens: list[str]) -> Iterator[str]:
    """The shell knows `**` only as a whole folder name; the agent lets it stand anywhere."""
    for at, token in enumerate(tokens):
        if not token.startswith("**"):
            done += "" if token == "*" and re.search(r"(?<!\\)\*\Z", done) else _spelt(token)
            continue
        rest, starts_name = tokens[at + 1 :], done[-1:] in ("", "/")
        if starts_name:
            yield from _patterns(done + "**", rest if rest[:1] == ["/"] else ["/", "*", *rest])
        else:
            yield from _patterns(done, ["*", *rest])
            yield from _patterns(done, ["*", "/", "**", "/", "*", *rest])
        return
    yield done


def _spelt(token: str) -> str:
    """In the agent's sets, only `^` is special: there are no ranges, and `!` is a character."""
    if not token.startswith("["):
        return "/" if token == "\\/" else token
    opener, members = ("[!", token[2:-1]) if token[1] == "^" else ("[", token[1:-1])
    # A set stands for a character of one name here, so it needs no telling about the slash.
    if not (members := re.sub(r"\\?/", "", members)) and opener == "[":
        raise GlobError(f"{token} matches no character of a name")
    if not members:
        return "?"
    return opener + re.sub(r"\\.|([-!^\[])", lambda m: "\\" * bool(m[1]) + m[0], members) + "]"

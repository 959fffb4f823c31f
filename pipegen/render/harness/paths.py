"""Paths and globs of the catalogue, in the forms that the harness's shell takes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from pipegen.buildkite.globs import GlobError, alternatives, compile_glob

_MOST_ALTERNATIVES = 64
_WORD_TOKEN = re.compile(r"\\\$|\$?\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})|[\\\"`$]", re.ASCII)


def shell_word(path: str) -> str:
    """`path` in quotes. The job expands its variables and `~`, and fails if one has no value."""

    def quote(token: re.Match[str]) -> str:
        name = token[1] or token[2]
        return f"${{{name}:?}}" if name else "\\" + token[0][-1]

    return '"' + _WORD_TOKEN.sub(quote, re.sub(r"^~(?=/|\Z)", "${HOME}", path)) + '"'


def shell_globs(glob: str) -> list[str]:
    """Patterns for `pipegen_each` that together match what the agent matches with `glob`."""
    compile_glob(glob)
    every = (pattern for tokens in alternatives(glob) for pattern in _patterns("", tokens))
    patterns = list(islice(every, _MOST_ALTERNATIVES + 1))
    if len(patterns) > _MOST_ALTERNATIVES:
        raise GlobError(f"it has more than {_MOST_ALTERNATIVES} alternatives")
    return list(dict.fromkeys(patterns))


def _patterns(done: str, tokens: list[str]) -> Iterator[str]:
    """Rewrite `**` as a whole folder name. The agent also allows it inside a name."""
    for at, token in enumerate(tokens):
        if not token.startswith("**"):
            done += "" if token == "*" and re.search(r"(?<!\\)\*\Z", done) else _for_shell(token)
            continue
        rest, starts_name = tokens[at + 1 :], done[-1:] in ("", "/")
        if starts_name:
            yield from _patterns(done + "**", rest if rest[:1] == ["/"] else ["/", "*", *rest])
        else:
            yield from _patterns(done, ["*", *rest])
            yield from _patterns(done, ["*", "/", "**", "/", "*", *rest])
        return
    yield done


def _for_shell(token: str) -> str:
    """In the agent's sets, only `^` is special: there are no ranges, and `!` is a character."""
    if not token.startswith("["):
        return "/" if token == "\\/" else token
    opener, members = ("[!", token[2:-1]) if token[1] == "^" else ("[", token[1:-1])
    # The shell matches one name at a time, so a slash in a set can never match.
    if not (members := re.sub(r"\\?/", "", members)) and opener == "[":
        raise GlobError(f"{token} matches no character of a name")
    if not members:
        return "?"
    return opener + re.sub(r"\\.|([-!^\[])", lambda m: "\\" * bool(m[1]) + m[0], members) + "]"

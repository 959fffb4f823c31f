"""pytest's command line."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipegen.shell.calls import NO_FAILURE, Call, Word
from pipegen.shell.programs import RUNS_NO_TEST

# pytest's own options, and those of the plugins that are often used.
_WITH_VALUE = """
    -k -m -c -p -o -r -W -n --ignore --ignore-glob --deselect --config-file --rootdir --confcutdir
    --override-ini --import-mode --basetemp --maxfail --max-warnings --pythonwarnings --durations
    --durations-min --verbosity --report-chars --tb --show-capture --color --code-highlight --pdbcls
    --capture --pastebin --assert --junitxml --junit-xml --junitprefix --junit-prefix --debug --lfnf
    --doctest-report --doctest-glob --log-level --log-format --log-cli-level --log-cli-format
    --log-file --log-file-level --log-disable --numprocesses --dist --tx --maxprocesses --cov
    --cov-report --cov-config --cov-fail-under --timeout --timeout-method --reruns --reruns-delay
    --html --alluredir --count --shard-id --num-shards --splits --group --asyncio-mode
"""
_WITHOUT_VALUE = """
    -s -v -q -x -l -d -f --verbose --quiet --exitfirst --strict --strict-config --strict-markers
    --pyargs --noconftest --keep-duplicates --continue-on-collection-errors --no-header --no-summary
    --disable-plugin-autoload --disable-warnings --disable-pytest-warnings --showlocals --full-trace
    --fulltrace --pdb --runxfail --doctest-modules --lf --last-failed --ff --failed-first --nf
    --new-first --cache-clear --setup-show --sw --stepwise --forked --cov-append --cov-branch
    --no-cov --self-contained-html --testmon --no-showlocals --xfail-tb --force-short-summary
"""
_TAKES_VALUE = dict.fromkeys(_WITH_VALUE.split(), True) | dict.fromkeys(
    _WITHOUT_VALUE.split(), False
)


class Option(NamedTuple):
    name: str
    value: Word | None = None
    is_known: bool = True
    """Whether pytest, a common plugin or the project's conftest.py is known to have it."""
    paths_after: tuple[Word, ...] = ()
    """The paths that follow it before the next option."""


@dataclass
class Arguments:
    paths: list[Word] = field(default_factory=list)
    """Paths and node ids."""
    options: list[Option] = field(default_factory=list)
    perhaps_paths: list[Word] = field(default_factory=list)
    """Each follows an option that is not known, so it is either its value or a path."""
    unknown: list[Word] = field(default_factory=list)
    """Each may be any paths and options, like `$EXTRA`."""

    def values(self, *names: str) -> list[Word]:
        return [o.value for o in self.options if o.name in names and o.value is not None]

    def last(self, *names: str) -> Word | None:
        return next(reversed(self.values(*names)), None)

    def has(self, *names: str) -> bool:
        return any(option.name in names for option in self.options)

    @property
    def runs_tests(self) -> bool:
        return not self.has("-V", *RUNS_NO_TEST)


def read_arguments(words: Sequence[Word], takes_value: Mapping[str, bool] = {}) -> Arguments:
    """`words` follow `pytest`. `takes_value` describes the project's own options."""
    arguments, known = Arguments(), {**_TAKES_VALUE, **takes_value}
    waiting, only_paths = list(reversed(words)), False
    while waiting:
        word = waiting.pop()
        if word.known and word.text == "--":
            only_paths = True
        elif word.prefix.startswith("-") and not only_paths and _has_known_name(word):
            for name, value in _options_in(word, known):
                if value is None and known.get(name, True) and waiting and _is_value(waiting[-1]):
                    value = waiting.pop()
                    arguments.perhaps_paths += [] if name in known else [value]
                arguments.options.append(Option(name, value, name in known))
        elif _is_path(word) or (only_paths and word.known):
            arguments.paths.append(word)
            if arguments.options:
                last = arguments.options[-1]
                arguments.options[-1] = last._replace(paths_after=(*last.paths_after, word))
        else:
            arguments.unknown.append(word)
    return arguments


class PytestWords(NamedTuple):
    words: tuple[Word, ...]
    assumed: tuple[str, ...]
    """The variables that are taken as unset, for the call to happen and to have these words."""


def pytest_words(call: Call) -> PytestWords:
    """What pytest reads from `PYTEST_ADDOPTS` and from its command line."""
    added = call.env.get("PYTEST_ADDOPTS", Word(""))
    options = split_options(added)
    unset = [word for word in options if word.unset_variable]
    own = read_arguments(call.arguments)
    # In `pytest $TESTS` the variable names the tests, so somebody surely sets it.
    if own.paths or own.has("-m", "-k"):
        unset += (word for word in own.unknown if word.may_split and word.unset_variable)
    words = (*options, *call.arguments)
    names = (*call.assumed, added.assumed, *(word.assumed for word in (*call.words, *options)))
    names += tuple(word.unset_variable for word in unset)
    return PytestWords(
        tuple(word for word in words if word not in unset),
        tuple(name for name in dict.fromkeys(names) if name not in ("", NO_FAILURE)),
    )


def split_options(word: Word | None) -> list[Word]:
    """The words of `PYTEST_ADDOPTS`."""
    try:
        return [Word.of(part, word.assumed) for part in shlex.split(word.value)] if word else []
    except ValueError:
        return [Word.unknown("$PYTEST_ADDOPTS", may_split=True)]


def is_common_option(name: str) -> bool:
    """Whether it is pytest's own or a widely used plugin's, and so not the project's."""
    return name in _TAKES_VALUE


def _has_known_name(word: Word) -> bool:
    return word.known or "=" in word.prefix or word.prefix[1:2] not in ("", "-")


def _is_value(word: Word) -> bool:
    return not word.prefix.startswith("-") or " " in word.prefix or word.text[1:].isdecimal()


def _is_path(word: Word) -> bool:
    if word.prefix.startswith(("-", "@")):  # `@` names a file of arguments
        return False
    return word.known or bool(word.prefix) or word.value.endswith((".py", "/")) or "/" in word.value


def _options_in(word: Word, known: Mapping[str, bool]) -> Iterator[tuple[str, Word | None]]:
    """`--a=b`, or short options in one word: `-svk name`, `-n4`."""
    name, equals, _ = word.prefix.partition("=")
    if name.startswith("--") or name in known or name[:2] not in known:
        yield name, word.after(len(name) + 1) if equals else None
        return
    for index, letter in enumerate(word.prefix[1:], start=2):
        if known.get(f"-{letter}") and word.value[index:]:
            yield f"-{letter}", word.after(index)
            return
        yield f"-{letter}", None

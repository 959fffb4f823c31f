"""Evaluate pytest's hooks with one test, to see what they may do to that test."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from pipegen.inventory.collection.cases import mark_values
from pipegen.inventory.collection.python.calls import UNREAD_HOOK, call_hook
from pipegen.inventory.collection.python.containers import items
from pipegen.inventory.collection.python.state import Effect, EvaluatorState
from pipegen.inventory.collection.python.values import (
    ANY_MARK,
    MISSING,
    Args,
    Function,
    Kwargs,
    MarkValue,
    Maybe,
    Native,
    PartialText,
    PartlyKnown,
    Unknown,
    Value,
    as_glob,
    maybe,
    options,
    truth,
)
from pipegen.inventory.files import base_name, parent
from pipegen.shell.calls import CHECKOUT

_OTHER_TEST = "other_test"
_ITEMS = r"(?:session\.)?items"
_REMOVAL = re.compile(rf"{_ITEMS}(?:\[\]=|=|\.(?:remove|pop|clear)\(\))")
_ADDS_MARK = re.compile(r".*\.(?:add_marker|own_markers\.(?:append|extend|insert))\(\)")


class Setting(NamedTuple):
    """Something that a hook reads about its command."""

    kind: Literal["option", "variable"]
    name: str


class TestFact(NamedTuple):
    """Something that a hook reads about a test."""

    kind: Literal["keyword", "mark", "marks", "file", "name", "originalname", "nodeid"]
    name: str = ""


ReadSetting = Callable[[Setting], Value]
"""Gives `MISSING` if the value is not known, and None for a variable that is not set."""


class HookOutcome(NamedTuple):
    marks: frozenset[str] = frozenset()
    """The marks that may be added, as globs."""
    may_remove: bool = False
    may_skip: bool = False


def effects_on(
    state: EvaluatorState, hooks: Iterable[Value], test: Unknown, read: ReadSetting
) -> list[Effect]:
    """Call the hooks with a list of any number of unknown tests, and then `test`."""
    config, environ = _config(read), _environ(read)
    if isinstance(test, PartlyKnown):
        own = test.attribute
        test.attribute = lambda name: config if name == "config" else own(name)
    tests: Unknown = PartlyKnown(
        "items",
        attribute=lambda name: Native(lambda *_: tests) if name == "copy" else MISSING,
        items=lambda: [Maybe(Unknown(_OTHER_TEST)), test],
    )
    session = _with("session", items=tests, config=config)
    given = {"item": test, "items": tests, "config": config, "session": session}
    given["request"] = _with("request", node=test, config=config)
    known = {"os.environ": environ, "os.getenv": environ.attribute("get")}
    effects = []
    for hook in hooks:
        is_read = isinstance(hook, Function)
        effects += call_hook(state, hook, given, known)[1] if is_read else [UNREAD_HOOK]
    return [effect for effect in effects if not _leaves_alone(effect, test, tests)]


def _leaves_alone(effect: Effect, test: Unknown, tests: Unknown) -> bool:
    if not (_REMOVAL.fullmatch(effect.origin) and effect.args):
        return effect.origin.startswith(_OTHER_TEST)
    value = effect.args[0]
    if effect.origin.endswith("="):
        is_kept = isinstance(test, PartlyKnown) and any(each is test for each in items(value))
        return is_kept or value is tests
    return isinstance(value, Unknown) and value.origin == _OTHER_TEST


def outcome_of(effects: Iterable[Effect]) -> HookOutcome:
    marks, may_remove, may_skip = set[str](), False, False
    for effect in effects:
        if _ADDS_MARK.fullmatch(effect.origin):
            for mark in _marks([*effect.args[-1:], effect.kwargs.get("marker", ())]):
                marks.add(mark.name)
                may_skip |= _may_skip(mark)
        elif effect.is_foreign and passes(effect, rf"{_ITEMS}(?:\[\])*|item"):
            marks |= ANY_MARK
            may_remove |= passes(effect, _ITEMS)
            may_skip = True
        may_remove |= bool(_REMOVAL.fullmatch(effect.origin))
        may_skip |= effect.origin == "pytest.skip()"
    return HookOutcome(frozenset(marks), may_remove, may_skip)


def passes(effect: Effect, origin: str) -> bool:
    """Whether the effect is a call with an argument whose origin matches the pattern."""
    values = (*effect.args, *effect.kwargs.values())
    return any(isinstance(v, Unknown) and re.fullmatch(origin, v.origin) for v in values)


def _marks(values: Iterable[Value]) -> Iterator[MarkValue]:
    """The marks that the argument of `add_marker` may be."""
    for each in (option for value in values for option in options(value)):
        if isinstance(each, (str, PartialText)):
            yield MarkValue(as_glob(each))
        elif isinstance(each, Unknown):
            yield from map(MarkValue, each.marks or ANY_MARK)
        else:
            yield from (mark for mark, _ in mark_values(each))


def _may_skip(mark: MarkValue) -> bool:
    is_not_run = mark.name == "xfail" and truth(mark.kwargs.get("run", True)) is not True
    return is_not_run or mark.name in ("*", "skip", "skipif")


def decisions(state: EvaluatorState, hook: Value, path: str) -> set[bool]:
    """What `pytest_ignore_collect` may return for a path, apart from None."""
    if not isinstance(hook, Function):
        return {True, False}
    given = dict.fromkeys(("collection_path", "path"), _path(path))
    result, _ = call_hook(state, hook, given)
    answers = {truth(each) for each in options(result) if each is not None}
    return {True, False} if None in answers else set(map(bool, answers))


def pytest_item(ask: Callable[[TestFact], Value]) -> PartlyKnown:
    """`ask` gives None for a fact that is not known. See `RunHooks` for its answers."""

    def marks(args: Args, kwargs: Kwargs) -> list[Value]:
        name = args[0] if args else kwargs.get("name")
        if name is None:
            return [_mark(*each) for each in ask(TestFact("marks"))]
        if not isinstance(name, str):
            return [Maybe(Unknown())]
        has_it = ask(TestFact("mark", name))
        # It may have the mark more than once, and the arguments are not known.
        return [] if has_it is False else [_mark(name, has_it), _mark(name, False)]

    def closest(args: Args, kwargs: Kwargs) -> Value:
        found = marks(args[:1], kwargs)
        if not found:
            return args[1] if args[1:] else kwargs.get("default")
        return Unknown() if type(found[0]) is Maybe else found[0]

    def keyword(args: Args, kwargs: Kwargs) -> Value:
        is_absent = len(args) == 1 and isinstance(args[0], str) and has_keyword(args[0]) is False
        return None if is_absent else Unknown()

    def has_keyword(name: str) -> bool | None:
        answer: bool | None = ask(TestFact("keyword", name))
        return answer

    def attribute(name: str) -> Value:
        match name:
            case "name" | "originalname" | "nodeid":
                return ask(TestFact(name)) or MISSING
            case "path" | "fspath":
                return _path(ask(TestFact("file")))
            case "keywords":
                keywords = _with("item.keywords", get=Native(keyword))
                keywords.contains = has_keyword
                return keywords
            case "own_markers":
                return PartlyKnown(
                    "item.own_markers", items=lambda: list(map(maybe, marks([], {})))
                )
            case "iter_markers" | "get_closest_marker":
                return Native(marks if name == "iter_markers" else closest)
        return MISSING

    return PartlyKnown("item", attribute=attribute)


def _mark(name: str, is_certain: bool | None) -> Value:
    mark = MarkValue(name, kwargs={"**": Unknown()})
    return mark if is_certain else Maybe(mark)


def _path(path: str) -> PartlyKnown:
    name, text = base_name(path), f"{CHECKOUT}/{path}"
    known = {"name": name, "basename": name, "strpath": text, "as_posix": Native(lambda *_: text)}
    known |= {"parts": ("/", *text.split("/")[1:])}
    if name.endswith(".py"):
        known |= {"stem": name.removesuffix(".py"), "suffix": ".py"}

    def attribute(wanted: str) -> Value:
        is_parent = wanted == "parent" and "/" in path
        return _path(parent(path)) if is_parent else known.get(wanted, MISSING)

    return PartlyKnown("path", attribute=attribute)


def _config(read: ReadSetting) -> PartlyKnown:
    def get(args: Args, kwargs: Kwargs) -> Value:
        is_named = args and isinstance(args[0], str)
        value = read(Setting("option", args[0])) if is_named else MISSING
        return Unknown() if value is MISSING else value

    option = PartlyKnown("config.option", attribute=lambda name: read(Setting("option", name)))
    return _with("config", option=option, getoption=Native(get), getvalue=Native(get))


def _environ(read: ReadSetting) -> PartlyKnown:
    def get(args: Args, kwargs: Kwargs) -> Value:
        is_named = args and isinstance(args[0], str)
        value = read(Setting("variable", args[0])) if is_named else MISSING
        if value is None:
            return args[1] if args[1:] else kwargs.get("default")
        return Unknown() if value is MISSING else value

    def is_set(name: str) -> bool | None:
        value = read(Setting("variable", name))
        return None if value is MISSING else value is not None

    environ = _with("os.environ", get=Native(get))
    environ.contains = is_set
    return environ


def _with(origin: str, **attributes: Value) -> PartlyKnown:
    return PartlyKnown(origin, attribute=lambda name: attributes.get(name, MISSING))

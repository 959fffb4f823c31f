"""`${{ ... }}` in catalogue strings."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import minijinja

from pipegen import limits
from pipegen.catalog.allowance import Allowance
from pipegen.data import KeyPath, strings_with
from pipegen.findings import suggest
from pipegen.yaml.scalars import as_text

OPENER = "${{"
NAMES = ("platform", "level", "job", "variant", "hardware", "gpus", "vars", "inherited")

_FUNCTIONS = frozenset({"range", "dict"})
_BRACE_OR_STRING = re.compile(r"""[{}]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_METHOD = re.compile(r"<built-in method \w+ of \w+ object at 0x\w+>", re.IGNORECASE)
_SLICE = re.compile(r"\[.*:", re.DOTALL)
_NAME = re.compile(rf"(?<![.\w])(?:{'|'.join(NAMES)})\b(?!\s*=[^=])")
_ONE_VAR = re.compile(r"vars\.(\w+)")
_HANDLES_MISSING = re.compile(r"\|\s*(default|d)\b|defined\b|\bin\s+vars\b|\.get\(")
# `[0] * 10**9` costs no fuel until it is iterated. This template iterates it under the fuel limit.
_WALK = (
    "{%% for v in [(%s)] recursive %%}"
    "{%% if v is mapping %%}{{ loop(v|items) }}"
    "{%% elif v is iterable and v is not string %%}{{ loop(v) }}{%% endif %%}"
    "{%% endfor %%}"
)


class ExpressionError(ValueError):
    """`path` leads to the string with the error, and `fragment` is the wrong text in it."""

    def __init__(self, message: str, fragment: str = "", path: KeyPath = ()) -> None:
        super().__init__(message)
        self.fragment = fragment
        self.path = path


class _Expression(NamedTuple):
    code: str
    names: frozenset[str]
    handles_missing: bool
    may_repeat_a_list: bool
    only_var: str | None
    """NAME, if the whole expression is `vars.NAME`."""


class Scope:
    """The names that expressions see. A var may itself hold expressions."""

    def __init__(
        self,
        names: Mapping[str, Any],
        variables: Mapping[str, Any],
        outer: Scope | None = None,
        allowance: Allowance | None = None,
    ) -> None:
        self._allowance = allowance
        self._outer = outer
        self._names = names
        self._variables = variables

    @cached_property
    def _progress(self) -> tuple[list[str], dict[str, Any], dict[str, str]]:
        """The vars that are being evaluated, their values and their failures. Most need none."""
        return [], {}, {}

    def evaluate(self, value: Any) -> Any:
        """`value` with every expression in it replaced. A list inside a list is spliced in."""
        if isinstance(value, str):
            return self._string(value) if OPENER in value else value
        key: Any = None
        try:
            if isinstance(value, dict):
                entries = {}
                for key, item in value.items():
                    entries[self._text(key) if OPENER in key else key] = self.evaluate(item)
                return entries
            if not isinstance(value, (list, tuple)):
                return value
            items = []
            for key, item in enumerate(value):  # noqa: B007
                result = self.evaluate(item)
                items += result if isinstance(item, str) and isinstance(result, list) else [result]
            return items
        except ExpressionError as error:
            error.path = (key, *error.path)
            raise

    def inheriting(self, value: Any) -> Scope:
        """This scope with a value for `inherited`. Vars do not see it."""
        return Scope({**self._names, "inherited": value}, self._variables, self, self._allowance)

    @property
    def variable_names(self) -> Collection[str]:
        return self._variables.keys()

    def variable(self, name: str) -> Any:
        in_progress, resolved, failures = self._progress
        # Failures are cached too. Otherwise each var in a chain would double the work.
        if name in failures:
            raise ExpressionError(failures[name], name)
        if name not in resolved:
            if name in in_progress or len(in_progress) > limits.NESTING:
                chain = " -> ".join([*in_progress[-5:], name])
                raise ExpressionError(f"these vars are defined by each other: {chain}")
            in_progress.append(name)
            try:
                resolved[name] = self.evaluate(self._variables[name])
            except ExpressionError as error:
                failures[name] = f"in vars.{name}: {error}"
                raise ExpressionError(failures[name], name) from None
            finally:
                in_progress.pop()
        return resolved[name]

    def _string(self, text: str) -> Any:
        parts = _parse(text)
        if len(parts) == 1 and isinstance(parts[0], _Expression):
            return self._value(parts[0])
        return self._text(text)

    def _text(self, text: str) -> str:
        return "".join(part if isinstance(part, str) else self._word(part) for part in _parse(text))

    def _word(self, expression: _Expression) -> str:
        value = self._value(expression)
        if value is None or isinstance(value, (dict, list)):
            what = "has no value here" if value is None else "is not text; try the join filter"
            raise ExpressionError(f"{expression.code} {what}", expression.code)
        return as_text(value)

    def _value(self, expression: _Expression) -> Any:
        text = expression.only_var and self._variables.get(expression.only_var)
        if type(text) is str and OPENER not in text and len(text) <= limits.EXPRESSION_SIZE:
            return text  # the most common expression needs no evaluation
        absent = expression.names - self._names.keys() - {"vars"}
        if absent and not expression.handles_missing:
            raise ExpressionError(f'"{min(absent)}" has no value here', min(absent))
        if absent or "vars" in expression.names or "inherited" in expression.names:
            return self._compute(expression)
        return _without_vars(expression, *map(self._names.get, sorted(expression.names)))

    def _compute(self, expression: _Expression) -> Any:
        code = expression.code
        if self._allowance and self._allowance.is_spent:
            raise ExpressionError("the jobs are over the limit on their size", code)
        missing: list[_Miss] = []
        variables = _Watched(self._variables, "vars", missing, self._outer or self)
        try:
            if expression.may_repeat_a_list:
                _environment().render_str(_WALK % code, vars=variables, **self._names)
            # Even strict mode can turn an unknown name into null, so we record failed look-ups.
            defined, value = _environment().eval_expr(
                f"[({code}) is defined, ({code})]", vars=variables, **self._names
            )
            value, failure = _plain(value, code), None if defined else f"{code} has no value"
        except minijinja.TemplateError as error:
            value, failure = None, describe(error)
        except (AttributeError, TypeError, LookupError) as error:  # from a list or a map
            value, failure = None, f"cannot evaluate {code}: {error}".replace("_Watched", "map")
        except ExpressionError as error:
            value, failure = None, str(error)
        for miss in missing:
            if failure or miss.is_fatal or not expression.handles_missing:
                raise ExpressionError(miss.message, miss.name)
        if failure:
            raise ExpressionError(failure, code)
        # Fuel limits steps, not size: vars that each repeat another grow huge in a few steps.
        if len(str(value)) > limits.EXPRESSION_SIZE:
            size = f"{limits.EXPRESSION_SIZE:,} characters"
            raise ExpressionError(f"the value of {code} is over the limit of {size}", code)
        self.charge([value, self._names.get("inherited")])
        return value

    def charge(self, value: Any) -> None:
        if self._allowance:
            self._allowance.charge(value)


@lru_cache(maxsize=4096)
def _without_vars(expression: _Expression, *values: Any) -> Any:
    """Cached, because every job evaluates the same `${{ gpus }}` of its hardware entry."""
    return Scope(dict(zip(sorted(expression.names), values, strict=True)), {})._compute(expression)


class _Miss(NamedTuple):
    name: str
    message: str
    is_fatal: bool = False


class _Watched(Mapping[str, Any]):
    """A read-only view of vars. It records failed look-ups, because minijinja hides them."""

    def __init__(
        self, values: Mapping[str, Any], title: str, misses: list[_Miss], scope: Scope | None = None
    ) -> None:
        self._values, self._title, self._misses, self._scope = values, title, misses, scope

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            if not hasattr(Mapping, str(name)):
                message = f'{self._title} has no "{name}"{suggest(str(name), self._values)}'
                self._misses.append(_Miss(str(name), message))
            raise KeyError(name)
        try:
            value = self._scope.variable(name) if self._scope else self._values[name]
        except ExpressionError as error:
            self._misses.append(_Miss(name, str(error), is_fatal=True))
            raise KeyError(name) from None
        if self._scope and not isinstance(value, str):
            self._scope.charge(value)  # it is copied on each use
        return self._watch(value, f"{self._title}.{name}")

    def _watch(self, value: Any, title: str) -> Any:
        if isinstance(value, list):
            return [self._watch(item, title) for item in value]
        return _Watched(value, title, self._misses) if isinstance(value, dict) else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        """For `vars | string`."""
        return repr(dict(self))


def uses_inherited(value: Any) -> bool:
    try:
        parts = [part for _, text in strings_with(OPENER, value) for part in _parse(text)]
    except ExpressionError:
        return False  # evaluating it reports the error
    return any(isinstance(part, _Expression) and "inherited" in part.names for part in parts)


def syntax_errors(value: Any) -> Iterator[ExpressionError]:
    """The errors in the expressions of `value` that can be found without evaluating them."""
    for path, text in strings_with(OPENER, value):
        try:
            _parse(text)
        except ExpressionError as error:
            yield ExpressionError(str(error), error.fragment, path)


def literal(text: str) -> str:
    """The catalogue string that evaluates to `text`."""
    return text.replace(OPENER, "${{ '${{' }}")


def describe(error: minijinja.TemplateError) -> str:
    if error.kind == "OutOfFuel":
        return "the evaluation takes too many steps, and is over the fuel limit"
    return error.detail or error.message.partition(" (in ")[0]


@cache
def _environment() -> minijinja.Environment:
    # In debug mode, an error would print every variable, however large.
    return minijinja.Environment(
        undefined_behavior="strict", fuel=limits.EXPRESSION_FUEL, debug=False
    )


@lru_cache(maxsize=8192)
def _parse(text: str) -> tuple[str | _Expression, ...]:
    parts: list[str | _Expression] = []
    at = 0
    while (start := text.find(OPENER, at)) >= 0:
        end = _closing_braces(text, start + len(OPENER))
        parts += [text[at:start], _compile(text[start + len(OPENER) : end].strip())]
        at = end + len("}}")
    return tuple(part for part in (*parts, text[at:]) if part)


def _closing_braces(text: str, at: int) -> int:
    depth = 0
    for token in _BRACE_OR_STRING.finditer(text, at):
        if not depth and text.startswith("}}", token.start()):
            return token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
    raise ExpressionError(
        "this ${{ is never closed; write ${{ '${{' }} for the text itself", OPENER
    )


@lru_cache(maxsize=4096)
def _compile(code: str) -> _Expression:
    # A long chain such as 1+1+1 overflows minijinja's stack, which would end the process.
    if len(code) > limits.EXPRESSION_LENGTH:
        message = f"the expression is over the limit of {limits.EXPRESSION_LENGTH:,} characters"
        raise ExpressionError(message, OPENER)
    try:
        template = f"{{% if false %}}{{{{ {code} }}}}{{% endif %}}"
        _environment().render_str(template)  # only for its syntax errors
        used = _environment().undeclared_variables_in_str(template, nested=True)
    except minijinja.TemplateError as error:
        raise ExpressionError(f"bad expression: {describe(error)}", code or OPENER) from None
    if _SLICE.search(bare := _BRACE_OR_STRING.sub("", code)):
        used |= set(_NAME.findall(bare))  # minijinja does not report the names in a slice
    names = set()
    for name, *attributes in sorted(path.split(".") for path in used - _FUNCTIONS):
        if name not in NAMES:
            raise ExpressionError(f'unknown name "{name}"{_instead_of(name, attributes)}', name)
        if name not in ("vars", "inherited") and attributes and not hasattr(str, attributes[0]):
            meant = attributes[0] if attributes[0] in NAMES else name
            message = f'"{name}" is a plain value, with no "{attributes[0]}"; write {meant} alone'
            raise ExpressionError(message, name)
        names.add(name)
    repeats = "*" in code and (bool(names & {"vars", "inherited"}) or "[" in code or "(" in code)
    only_var = var[1] if (var := _ONE_VAR.fullmatch(code)) else None
    handles_missing = bool(_HANDLES_MISSING.search(code))
    return _Expression(code, frozenset(names), handles_missing, repeats, only_var)


def _instead_of(name: str, attributes: list[str]) -> str:
    """The end of a message about an unknown name. It may belong to another syntax."""
    if name == "matrix":
        return f"; Buildkite's token is {{{{{'.'.join([name, *attributes])}}}}}, without the $"
    if name in ("build", "pipeline", "organization"):
        return "; write a Buildkite conditional without ${{ }}"
    if name.isupper() or (name in ("env", "secrets") and attributes):
        return f"; write an environment variable as ${[name, *attributes][-1]}"
    return suggest(name, NAMES)


def _plain(value: Any, code: str) -> Any:
    if isinstance(value, str):
        if _METHOD.search(value):
            raise ExpressionError(f"{code} prints a method; call it, as in keys()", code)
        return str(value)
    if (
        value is None
        or isinstance(value, int)
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    if isinstance(value, Mapping):
        return {as_text(key): _plain(item, code) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        if None in value:  # minijinja turns an undefined item into None
            raise ExpressionError(f"an item of {code} has no value", code)
        return [_plain(item, code) for item in value]
    raise ExpressionError(f"{code} is not text, a number, a list or a map", code)

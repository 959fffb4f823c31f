"""The base of every catalogue model, and the types of their fields.

The files that define models have no `from __future__ import annotations`, since pydantic would
then compile each annotation at every start.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from enum import Flag as EnumFlag
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, WrapValidator, model_validator
from pydantic_core import core_schema

from pipegen.catalog.reader import Unquoted, is_null
from pipegen.data import copied, listed
from pipegen.yaml.scalars import as_text

T = TypeVar("T")

_FILE_MODE_KEYS = ("mode", "defaultMode")


class Trait(EnumFlag):
    """Facts about a field. Code asks `Model.fields_with` and keeps no list of field names."""

    # The kinds of step that can have the field. If none is given, only a command step can.
    COMMAND = auto()
    WAIT = auto()
    BLOCK = auto()
    INPUT = auto()
    TRIGGER = auto()
    ANY_STEP = COMMAND | WAIT | BLOCK | INPUT | TRIGGER

    STRUCTURAL = auto()
    """It says which jobs exist, so it is read before expressions are, and cannot hold one."""
    CONDITION = auto()
    """Buildkite may leave the step out because of it."""
    KEPT_WHEN_EMPTY = auto()
    """An empty value does not mean the same as no value."""
    ADDITIVE = auto()
    """A template may add entries to it."""
    NOT_THE_WORK = auto()
    """Two jobs that differ only in such fields run the same thing."""


class Model(BaseModel):
    # Building a validator is most of pydantic's cost, so only the models in use pay it.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    keeps_nulls: ClassVar[bool] = False
    """Whether `field: null` clears the field. If not, it is the same as leaving it out."""

    @model_validator(mode="before")
    @classmethod
    def _read_nulls(cls, given: Any) -> Any:
        if is_null(given):
            return {}
        if not isinstance(given, dict):
            return given
        if cls.keeps_nulls:
            return {name: None if is_null(value) else value for name, value in given.items()}
        known = cls.spellings()
        return {k: value for k, value in given.items() if not is_null(value) or k not in known}

    @classmethod
    @cache
    def spellings(cls) -> list[str]:
        """The keys that a file may use."""
        return [info.alias or name for name, info in cls.model_fields.items() if not info.exclude]

    @classmethod
    @cache
    def fields_with(cls, trait: Trait) -> frozenset[str]:
        """The keys of the fields that have the trait."""
        return frozenset(
            info.alias or name
            for name, info in cls.model_fields.items()
            if any(isinstance(item, _Facts) and trait in item.traits for item in info.metadata)
        )

    def given(self) -> dict[str, Any]:
        """What the author wrote, without the defaults, under the keys that a file uses."""
        given = {}
        for name in filter(self.model_fields_set.__contains__, self.__dict__):
            value = getattr(self, name)
            # `isinstance` is slow on a pydantic model, whose metaclass is an ABC.
            given[name.removesuffix("_")] = value.given() if hasattr(value, "given") else value
        return given


class FileModel(Model):
    """The model of a whole file."""

    def to_yaml(self) -> str:
        """The text of the file. It has the fields that were given, and no defaults."""
        from pipegen.catalog.writer import block_lines  # a render writes no catalogue

        fields = _as_written(self)
        version = {"version": fields["version"]} if "version" in fields else {}
        return "".join(f"{line}\n" for line in block_lines(version | fields, 0))


def _as_written(value: Any) -> Any:
    if isinstance(value, Model):
        value = value.given()
    if isinstance(value, dict) and not isinstance(value, NameList):
        return {key: _as_written(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, NameList)):
        return [_as_written(item) for item in value]
    return value


class Converted:
    """Annotates a type with the function that first turns what was written into it.

    `accepts` is the JSON Schema of that input, if it is not the type's own. This is pydantic's
    `BeforeValidator` without the inspection of the function, which slows start-up.
    """

    def __init__(
        self, convert: Callable[[Any], Any], accepts: dict[str, Any] | None = None
    ) -> None:
        self._convert, self._accepts = convert, accepts

    def __get_pydantic_core_schema__(self, source: Any, handler: Callable[[Any], Any]) -> Any:
        return core_schema.no_info_before_validator_function(self._convert, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Callable[[Any], Any]) -> Any:
        return handler(schema) if self._accepts is None else copied(self._accepts)


class _Facts:
    """Holds a field's traits, and builds the schema of each plain type only once.

    Four models have all the job fields, and building their schemas is much of start-up.
    """

    _schemas: ClassVar[dict[Any, Any]] = {}

    def __init__(self, traits: Trait, *, is_constrained: bool) -> None:
        self.traits, self._is_constrained = traits, is_constrained

    def __get_pydantic_core_schema__(self, source: Any, handler: Callable[[Any], Any]) -> Any:
        # Cache only unions. Of other types, pydantic has removed the `Annotated` part here.
        if self._is_constrained or get_origin(source) is not Union:
            return handler(source)
        if source not in self._schemas:
            schema = handler(source)
            if next(models_in(source), None):  # each model has to register those inside it
                return schema
            self._schemas[source] = schema
        return self._schemas[source]


def models_in(annotation: Any, depth: int = 1) -> Iterator[tuple[type[Model], int]]:
    """The models inside a field's type, each with the number of keys that lead to it."""
    origin = getattr(annotation, "__origin__", None)
    if origin is None and isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation, depth
    for argument in get_args(annotation):
        yield from models_in(argument, depth + (origin in (dict, tuple, list)))


def field(
    description: str, default: Any = None, traits: Trait = Trait.COMMAND, **options: Any
) -> Any:
    """An optional field. Editors show the description."""
    options |= {"default_factory": dict} if isinstance(default, dict) else {"default": default}
    info = Field(description=description, **options)
    traits = traits if traits & Trait.ANY_STEP else traits | Trait.COMMAND
    info.metadata.append(_Facts(traits, is_constrained=bool(info.metadata)))
    return info


def required(description: str, **options: Any) -> Any:
    return Field(description=description, **options)


def _text(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, dict):
        start = next(iter(value), "")
        raise ValueError(f'YAML reads "{start}: ..." as a map; quote the whole text')
    if isinstance(value, (list, tuple)):
        raise ValueError("expected text, not a list; quote text that starts with [")
    if value is None:
        raise ValueError("expected text, but this is empty")
    return repr(value) if isinstance(value, float) else as_text(_scalar(value))


def _scalar(value: Any) -> Any:
    """Refuse what Python can pass and a file cannot hold, such as a set or a generator."""
    if isinstance(value, Enum):
        value = value.value
    if value is not None and not isinstance(value, (str, int, float)):
        raise ValueError(f"a catalogue file cannot hold a value of type {type(value).__name__}")
    return value


def _text_or_empty(value: Any) -> str:
    if isinstance(value, (dict, list, tuple)):
        raise ValueError("expected text; quote a value that starts with { or [")
    return "" if value is None else _text(value)


def _number(value: Any) -> Any:
    if isinstance(value, str) and value.isascii() and value.removeprefix("-").isdecimal():
        return int(value[:20])
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) is not int:
        raise ValueError(f"expected a whole number, not {_shown(value)}")
    return value


def _flag(value: Any) -> bool:
    if not isinstance(value, (bool, str)) or as_text(value).lower() not in ("true", "false"):
        raise ValueError(f"expected true or false, not {_shown(value)}")
    return as_text(value).lower() == "true"


def _or_variable(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: value if isinstance(value, str) and "$" in value else convert(value)


def _shown(value: Any) -> str:
    if isinstance(value, (dict, list, tuple)):
        return "a map" if isinstance(value, dict) else "a list"
    return f'"{as_text(value)[:60]}"'


def plain_data(value: Any, key: str = "") -> Any:
    """Free-form data. A number keeps a spelling such as `1.10`, but `mode: 0644` is a number."""
    if isinstance(value, dict):
        return {
            _text(k): item if type(item) is str else plain_data(item, k)
            for k, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else plain_data(item, key) for item in value]
    if type(value) is not Unquoted:
        return _scalar(value)
    meaning = value.meaning
    is_mode = key in _FILE_MODE_KEYS and type(meaning) is int
    return meaning if meaning is None or isinstance(meaning, bool) or is_mode else str(value)


class NameList(dict[str, Any]):
    """A `ByName` that was written as a list, and so replaces where a map would merge."""


def chosen_names(layers: Iterable[tuple[Iterable[str] | None, bool]]) -> list[str] | None:
    """The names that `ByName` fields choose together, each given with whether it is a list.

    From low precedence to high: two maps merge, a list replaces, and None clears.
    """
    chosen: list[str] | None = None
    was_list = True
    for names, is_list in layers:
        kept = [] if is_list or was_list else chosen or []
        chosen = None if names is None else list(dict.fromkeys([*kept, *names]))
        was_list = is_list
    return chosen


def by_name(value: Any, validate: Callable[[Any], Any]) -> Any:
    if isinstance(value, NameList):
        value = list(value)
    if isinstance(value, dict):
        return validate(value)
    names = [_text(name) for name in listed(value)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f'"{repeated[0]}" is listed twice')
    return NameList(validate(dict.fromkeys(names)))


_SCALAR = ["string", "number", "boolean"]

Text = Annotated[str, Converted(_text, {"type": _SCALAR})]
Texts = Annotated[
    tuple[Text, ...], Converted(listed, {"type": [*_SCALAR, "array"], "items": {"type": _SCALAR}})
]
TextMap = dict[str, Annotated[str, Converted(_text_or_empty, {"type": [*_SCALAR, "null"]})]]
Number = Annotated[int, Converted(_number)]
Positive = Annotated[int, Field(gt=0), Converted(_number)]
Count = Annotated[int, Field(ge=0), Converted(_number)]
Flag = Annotated[bool, Converted(_flag)]
NumberOrVariable = Annotated[int | str, Converted(_or_variable(_number))]
FlagOrVariable = Annotated[bool | str, Converted(_or_variable(_flag))]
Data = Annotated[Any, Converted(plain_data)]
DataMap = Annotated[dict[str, Any], Converted(plain_data)]
ByName = Annotated[dict[str, T], WrapValidator(by_name)]
"""A map from names to settings, or a list of the names alone."""

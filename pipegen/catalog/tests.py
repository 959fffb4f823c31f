"""The `tests` section of the settings."""

import posixpath
import re

from pydantic import field_validator, model_validator

from pipegen.catalog.model import ByName, Data, Model, Text, TextMap, Texts, field

PLACEHOLDER = re.compile(r"\{(?P<argument>\w+)(?P<keys>\.keys)?\}")


class Helper(Model):
    arguments: ByName[Data] = field("Its parameters in order, with their defaults.", {})
    marks: Texts = field("The marks that it adds. `{NAME}` is each value of an argument.", ())
    may_add: Texts = field("Marks that it adds only sometimes. `*` is a wildcard.", ())
    cards: Text | None = field("The argument that says how many GPUs it needs, or a number.")

    @model_validator(mode="after")
    def _names_its_own_arguments(self) -> "Helper":
        templates = " ".join((*self.marks, *self.may_add))
        used = [match["argument"] for match in PLACEHOLDER.finditer(templates)]
        used += [self.cards] if self.cards and not self.cards.isdecimal() else []
        if unknown := [name for name in used if name not in self.arguments]:
            raise ValueError(f'"{unknown[0]}" is not among the helper\'s `arguments`')
        if re.search("[{}]", PLACEHOLDER.sub("", templates)):
            raise ValueError("write {NAME} for an argument's values, or {NAME.keys} for its keys")
        return self


class TestSettings(Model):
    mounts: Texts = field("Absolute paths at which jobs see the checkout.", ())
    unrun: TextMap = field("Folders, files or test ids that no job need run, with reasons.", {})
    helpers: dict[str, Helper] = field("Mark helpers whose source cannot be followed.", {})

    def __hash__(self) -> int:
        return hash(self.mounts)  # pydantic's own fails on the maps

    @field_validator("mounts")
    @classmethod
    def _are_absolute(cls, mounts: tuple[str, ...]) -> tuple[str, ...]:
        if relative := [mount for mount in mounts if not mount.startswith("/")]:
            raise ValueError(f'"{relative[0]}" is not an absolute path')
        return tuple(map(posixpath.normpath, mounts))

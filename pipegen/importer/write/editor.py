"""Add to a project's YAML files, and leave the rest of their text as it is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.writer import SPACED, block_lines, comments_in, flow
from pipegen.findings import refusal
from pipegen.text.source import decode, encode_like
from pipegen.yaml.layout import Child, YamlNode, layout

_NULLS = ("", "~", "null", "Null", "NULL")


class Into(dict[str, Any]):
    """Entries to add to a map. A list of names, as `levels` may be, counts as a map."""


class More(list[Any]):
    """Items to add to a list."""


@dataclass(frozen=True)
class Beside:
    """A new entry that goes next to a given entry, and not at the end of its map."""

    value: Any
    neighbour: str
    is_before: bool = False


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


class Editor:
    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        self._patches: dict[str, Into] = {}

    def add(self, file: str, path: Sequence[str], value: Any) -> None:
        """Put `value` at `path`, making the file and the maps on the way as needed."""
        patch = self._patches.setdefault(file, Into())
        for key in path[:-1]:
            patch = patch.setdefault(key, Into())
        patch[path[-1]] = value

    def edited(self) -> ProjectFiles:
        changed = {name: self._apply(name, patch) for name, patch in self._patches.items()}
        return replace(self._files, contents={**self._files.contents, **changed})

    def _apply(self, name: str, patch: Into) -> bytes:
        content = self._files.contents.get(name, b"")
        source = decode((self._files.root / name).as_posix(), content)
        splices = _EditedText(source.name, source.text).splices(patch)
        pieces, at = [], 0
        # The sort is stable, so additions inside an entry come before new entries that follow it.
        for splice in sorted(splices, key=lambda splice: splice.start):
            pieces += [source.text[at : splice.start], splice.text]
            at = splice.end
        return encode_like(content, "".join([*pieces, source.text[at:]]))


def can_take_overrides(definition: YamlNode, text: str) -> bool:
    """Whether the editor can add to a job's or group's `levels` and `platforms`.

    It cannot add to what an anchor shares, nor turn a list of several lines into a map.
    """
    written = {child.key: child.value for child in definition.children}
    if definition.has_anchor or definition.kind == "alias":
        return False
    for name in definition.by_key.keys() & {"levels", "platforms"}:
        if not (node := written.get(name)) or node.has_anchor or node.kind == "alias":
            return False
        if node.kind == "list" and (not node.is_flow or "#" in text[node.start : node.end]):
            return False
        if not all(can_take_overrides(child.value, text) for child in node.children):
            return False
    return True


@dataclass(frozen=True)
class _EditedText:
    name: str
    text: str

    def splices(self, patch: Into) -> Iterator[_Splice]:
        if root := next((root for root in layout(self.text) if root.kind == "map"), None):
            yield from self._into_map(root, patch, "")
        else:
            end = len(self.text)
            yield _Splice(end, end, "\n".join(block_lines(_plain(patch), 0)) + "\n")

    def _into_map(self, node: YamlNode, patch: Into, parent: str) -> Iterator[_Splice]:
        entries = {str(entry.key): entry for entry in node.children}
        new = {}
        for key, value in patch.items():
            # Levels and platforms may be spelt in any case.
            folded = (entry for name, entry in entries.items() if name.lower() == key)
            is_choice = parent in ("levels", "platforms")
            if entry := entries.get(key) or (next(folded, None) if is_choice else None):
                yield from self._into_entry(entry, value, node.is_flow)
            else:
                new[key] = value
        for key, value in new.items():
            place = value if isinstance(value, Beside) else Beside(value, "")
            neighbour = entries.get(place.neighbour, node.children[-1])
            yield from self._lifted_comments(node.start, value) if node.is_flow else ()
            yield self._new_entry(node, neighbour, {key: _plain(value)}, place.is_before, parent)

    def _lifted_comments(self, offset: int, value: Any) -> Iterator[_Splice]:
        """A value in braces has no room for comments, so they go above its line."""
        start = offset - self._column(offset)
        margin = " " * (len(line := self.text[start:offset]) - len(line.lstrip(" ")))
        for text in comments_in(_plain(value)):
            yield _Splice(start, start, f"{margin}{text}\n")

    def _new_entry(
        self,
        node: YamlNode,
        neighbour: Child,
        entry: Mapping[str, Any],
        is_before: bool,
        parent: str,
    ) -> _Splice:
        if node.is_flow:
            at = neighbour.start if is_before else neighbour.value.end
            text = flow(entry)[1:-1]
            gap = " " if self.text[at - 1] == ":" else ""
            return _Splice(at, at, f"{text}, " if is_before else f"{gap}, {text}")
        indent = self._column(neighbour.start)
        text = "\n".join(block_lines(entry, indent, parent))
        gap = "\n\n" if parent in SPACED or not indent else "\n"
        at = self._above(neighbour.start) if is_before else self._line_end(neighbour.value.end)
        return _Splice(at, at, text + gap if is_before else gap + text)

    def _into_entry(self, entry: Child, patch: Any, in_flow: bool) -> Iterator[_Splice]:
        node, key = entry.value, str(entry.key)
        items = [item.value for item in node.children] if node.kind == "list" else [node]
        is_empty = node.kind != "alias" and not node.children and node.text in _NULLS
        if isinstance(patch, Into) and not patch:
            return
        if node.has_anchor or not isinstance(patch, (Into, More)):
            self._refuse(entry)
        elif is_empty:
            yield from self._replace(entry, _plain(patch), in_flow)
        elif node.kind == "map" and isinstance(patch, Into):
            yield from self._into_map(node, patch, key)
        elif any(item.kind != "scalar" or item.has_anchor for item in items):
            self._refuse(entry)
        elif isinstance(patch, Into) and any(patch.values()):
            if node.kind == "list" and not node.is_flow:
                self._refuse(entry)
            spelt = (
                item.text.lower() if item.text.lower() in patch else item.text for item in items
            )
            names: dict[str, Any] = {name: {} for name in spelt}
            yield from self._replace(entry, names | _plain(patch), in_flow)
        else:
            yield from self._append(entry, items, list(patch), in_flow)

    def _append(
        self, entry: Child, items: list[YamlNode], values: list[Any], in_flow: bool
    ) -> Iterator[_Splice]:
        last = items[-1]
        if entry.value.kind == "scalar":
            yield from self._replace(entry, [last.text, *values], in_flow)
        elif entry.value.is_flow:
            for value in values:
                numbers = (item for item in items if item.text.isdecimal() and type(value) is int)
                if larger := next((item for item in numbers if int(item.text) > value), None):
                    yield _Splice(larger.start, larger.start, f"{value}, ")
                else:
                    yield _Splice(last.end, last.end, f", {flow(value)}")
        else:
            lead = self.text[last.start - self._column(last.start) : last.start]
            at = self._line_end(last.end)
            yield _Splice(at, at, "".join(f"\n{lead}{flow(value)}" for value in values))

    def _replace(self, entry: Child, value: Any, in_flow: bool) -> Iterator[_Splice]:
        start, end = entry.start, entry.value.end
        if "#" in self.text[start:end]:
            self._refuse(entry)
        if in_flow:
            yield from self._lifted_comments(start, value)
            yield _Splice(start, end, flow({entry.key: value})[1:-1])
            return
        first, *others = block_lines({str(entry.key): value}, self._column(start))
        yield _Splice(start, end, first.lstrip())
        # A comment at the end of the line stays on it.
        at = self._line_end(end)
        yield _Splice(at, at, "".join(f"\n{line}" for line in others))

    def _refuse(self, entry: Child) -> None:
        line = self.text.count("\n", 0, entry.start) + 1
        raise refusal(
            "import-edit",
            f'cannot add to "{entry.key}" at {self.name}:{line} without changing what it says;'
            " write it as a plain map, with no anchor or alias",
        )

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1

    def _line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def _above(self, offset: int) -> int:
        """The start of a line, or of the comments directly above it."""
        start = offset - self._column(offset)
        while start:
            previous = start - 1 - self._column(start - 1)
            if not self.text[previous:start].lstrip().startswith("#"):
                break
            start = previous
        return start


def _plain(patch: Any) -> Any:
    """The patch as plain data, for a place where the file has nothing yet."""
    if isinstance(patch, Beside):
        return patch.value
    if not isinstance(patch, Into):
        return patch
    if patch and all(isinstance(value, Into) and not value for value in patch.values()):
        return list(patch)
    return {key: _plain(value) for key, value in patch.items()}

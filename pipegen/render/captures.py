"""Rewrite a project's template so that its expressions see the real text of captured output.

The output of a macro, of `super()` and of a `{% set %}` block has slots in it (see `skeleton.py`).
They must stay where that output is only *placed*, as in `{{ m() | indent(2) }}`. They must be
filled where it is *read*, as in `m()[:3]` or `m() == "a"`. minijinja has no hook for operators, so
we add the filters and tests of `slots.py` to the source. No line moves.

`*` is rewritten too, because minijinja charges no fuel for the length of `[0] * 100000000`.
The bundled templates need neither change, so they are not rewritten.

Nothing relies on this being complete: `templates.py` compares each output with plain minijinja's.
"""

from __future__ import annotations

import re

import minijinja

_TAG = re.compile(
    r"\{#.*?#\}|\{%[-+]?\s*raw\b.*?endraw\s*[-+]?%\}|(\{\{[-+]?|\{%[-+]?\s*(\w+))", re.DOTALL
)
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[-+]?[%}]\}|[][(){}]""", re.DOTALL)
_PLACING_TAGS = (None, "set", "with", "call", "do")  # None stands for `{{ ... }}`
_READING_TAGS = ("if", "elif", "include", "extends", "import", "from")

# The patterns below work on "flat" text, in which each string and the inside of each bracket is
# replaced by a number: `f(a, b)[0] ~ "c"` becomes `f(0)[1] ~ "2"`.
_NESTED = re.compile(r"""([(\[{"]\d+[)\]}"])""")
_SEPARATOR = re.compile(r"([,:]|(?<![=!<>])=(?!=)|(?<![.|])\b(?:if|else|as|import)\b)")
_COMPARISON = re.compile(r"[=<>]|\b(?:in|is|not)\b")
_TERM = re.compile(
    r"\b(?:and|or|not|in|recursive|ignore\s+missing|with(?:out)?\s+context|\d[\w.]*)\b"
    r"|(?:\bis\s+(?:not\s+)?\w+|\|\s*(?P<filter>\w+))\s*(?P<arguments>\(\d+\))?"
    rf"|(?P<start>\w+(?:\.\w+)*|{_NESTED.pattern})(?P<rest>(?:\s*(?:\.\w+|\(\d+\)|\[\d+\]))*)"
)
_EDITS = ("replace", "trim", "upper", "lower", "capitalize")
_DEFAULT = ("default", "d")
_KEEP_SLOTS = ("indent", "join", "safe", "string", "tojson", *_DEFAULT)
_READS = re.compile(
    rf"""\|(?!\s*(?:{"|".join(_EDITS + _KEEP_SLOTS)})\b)"""  # any other filter
    rf"""|\.(?:{"|".join(dir(str))})\s*\("""  # a method of text
    r"|[)\]}]\s*\[|[-*/%]"  # an index into a result, or arithmetic
    r"|^\s*(?:job|vars)\.[\w.]+\s*(?:\|\s*(?:upper|lower|replace)\s*(?:\(\d+\))?\s*)+$"  # no slots
)
_WEAKER_THAN_TIMES = re.compile(
    r"""(\b(?<!is )(?<!is not )(?:and|or|not|in)\b\s*|[=!<>~]+|(?<=[\w)\]}"])(?<!\de)\s*[-+])"""
)
_LIKE_TIMES = re.compile(r"((?<!\*)\*(?!\*)|//?|%)")
_WHITE_SPACE = re.compile(r"""\((["'])(?:\\n|\s)*\1\)""")
_NEVER_CAPTURED = re.compile(
    r"(?:job|vars|pipeline)\.|loop\.(?!previtem|nextitem)|(?:self|true|false|none)$", re.I
)
_READS_ITS_ARGUMENTS = re.compile(r"(?:\.get|\bloop\.changed)\s*$")
_OR_AND = re.compile(r"\s*(?:or|and)\b")
# Captured text that holds only empty values is not empty itself, since it has their slots.
_EMPTY_IF_REALLY = '|_text("_is_empty") '


def with_real_text(template: str) -> str:
    try:
        minijinja.Environment().add_template("", template)
    except minijinja.TemplateError:
        return template  # rendering reports the syntax error
    parts, at = [], 0
    while tag := _TAG.search(template, at):
        parts.append(template[at : tag.end()])
        at = tag.end()
        if tag[1]:
            expression = _TemplateExpression(template, at)
            parts.append(expression.rewrite_tag(tag[2]) or template[at : expression.end])
            at = expression.end
    return "".join(parts) + template[at:]


def _bounded(product: list[str]) -> str:
    """Factors and the operators between them, with `a * b` as a filter that limits the size."""
    text = product[0]
    for operator, factor in zip(product[1::2], product[2::2], strict=True):
        is_times = operator == "*" and text.strip()  # and not the `*arguments` of a call
        text = f" ({text})|_times({factor}) " if is_times else text + operator + factor
    return text


class _TemplateExpression:
    """The text from `at` to the end of its tag or bracket."""

    def __init__(self, text: str, at: int) -> None:
        self._flat = ""
        self._nested: list[_TemplateExpression | str] = []
        while token := _TOKEN.search(text, at):
            self._flat += text[at : token.start()]
            first, number, at = token[0][0], len(self._nested), token.end()
            if first in "\"'":
                self._nested.append(token[0])
                self._flat += f'"{number}"'
            elif first in "([{":
                self._nested.append(inner := _TemplateExpression(text, at))
                self._flat += f"{first}{number}{text[inner.end]}"
                at = inner.end + 1
            else:
                self.end: int = token.start()
                return

    def rewrite_tag(self, name: str | None) -> str | None:
        flat = self._flat
        if name == "filter" or (name == "set" and "=" not in flat):  # filters on a block's output
            target, bar, filters = ("", "", flat) if name == "filter" else flat.partition("|")
            is_read = self._reads("|" + filters)
            rewritten = "|_text" * is_read + self._terms("|" + filters, is_read)
            return f"{target}{bar} {rewritten[1:]}" if filters else None
        if name == "for" and (keyword := re.search(r"\bin\b", flat)):
            names, items = flat[: keyword.end()], flat[keyword.end() :]
            return self._expanded(names, False) + self._rewrite(items, False, is_iterated=True)
        if name in _PLACING_TAGS + _READING_TAGS:
            return self._rewrite(flat, is_read=name in _READING_TAGS)
        return None

    def _rewrite(self, flat: str, is_read: bool, is_iterated: bool = False) -> str:
        parts = ["", *_SEPARATOR.split(flat), ""]
        for index in range(1, len(parts), 2):
            before, part, after = parts[index - 1 : index + 2]
            if after == "=" or "as" in parts[:index] or "import" in parts[:index]:
                parts[index] = self._expanded(part, False)  # names that are being defined
            elif is_read or before == "if" or after == ":" or _COMPARISON.search(part):
                parts[index] = self._terms(part, True)
            else:
                sides = [self._terms(s, self._reads(s), is_iterated) for s in part.split("~")]
                parts[index] = "~".join(sides)
        return "".join(parts)

    def _reads(self, flat: str) -> bool:
        # `join` would escape any other separator for HTML when the items have slots.
        separators = [self._expanded(s, False) for s in re.findall(r"join\s*(\(\d+\))", flat)]
        return bool(_READS.search(flat)) or not all(map(_WHITE_SPACE.fullmatch, separators))

    def _terms(self, flat: str, is_read: bool, is_iterated: bool = False) -> str:
        def rewritten(term: re.Match[str]) -> str:
            is_tested = not is_read and _OR_AND.match(flat, term.end())
            is_value = term["start"] or term["filter"]
            return own(term) + (_EMPTY_IF_REALLY if is_tested and is_value else "")

        def own(term: re.Match[str]) -> str:
            if term["start"]:
                test = "_has_slots" if is_read else ""
                if not is_read and (is_iterated or term["rest"].lstrip().startswith("[")):
                    test = "_is_text"
                return self._operand(term["start"], term["rest"], test)
            name = term["filter"]
            if name in _EDITS and not is_read:
                arguments = self._expanded(term["arguments"] or "()", True)[1:]
                line_breaks = "\n" * term[0].count("\n")
                return f'|string|_edit("{name}", {arguments} {line_breaks}'
            # The results of these two are "safe", so joining them to other text would make a slot.
            unsafe = "|_text " if is_read and name in ("tojson", "safe") else ""
            text = self._expanded(term[0], is_read or name not in _DEFAULT)
            if name in _DEFAULT and "," in text and not is_read:
                # `default(x, true)` also replaces empty text. The first one replaces undefined.
                text = text.replace("\n", " ") + _EMPTY_IF_REALLY + text
            return text + unsafe

        if "*" not in flat:
            return _TERM.sub(rewritten, flat)
        products = (_LIKE_TIMES.split(piece) for piece in _WEAKER_THAN_TIMES.split(flat))
        return "".join(_bounded([_TERM.sub(rewritten, part) for part in p]) for p in products)

    def _operand(self, start: str, rest: str, test: str) -> str:
        """A name or bracket, with its calls and indexes. What passes `test` gets its real text."""
        is_read = test == "_has_slots"
        name, dot, method = start.rpartition(".") if rest.lstrip()[:1] == "(" else (start, "", "")
        if test and re.match(r"\w", name) and not _NEVER_CAPTURED.match(name):
            own_test = "_is_text" if method and not hasattr(dict, method) else test
            # The test keeps an undefined name away from Python, which would turn it into None.
            name = f"({name}|_text if {name} is {own_test} else {name})"
        else:
            name = self._expanded(name, is_read)
        text = name + dot + self._expanded(method, is_read)
        for piece in _NESTED.split(rest):
            is_key = piece.startswith("[") or bool(_READS_ITS_ARGUMENTS.search(text))
            text += self._expanded(piece, is_read or is_key)
            if test and piece.startswith("("):
                text = f'({text}|_text("{test}"))'
        return text

    def _expanded(self, flat: str, is_read: bool) -> str:
        """`flat` with the strings and brackets put back."""

        def original(number: re.Match[str]) -> str:
            inner = self._nested[int(number[0][1:-1])]
            if isinstance(inner, str):
                return inner
            return number[0][0] + inner._rewrite(inner._flat, is_read) + number[0][-1]

        return _NESTED.sub(original, flat)

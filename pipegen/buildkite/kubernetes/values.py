"""The single values of a pod: their types, and the forms that the API server accepts."""

from __future__ import annotations

import ipaddress
import re
from decimal import Decimal
from typing import Any

from pipegen.buildkite.emit import inline_json
from pipegen.buildkite.interpolation import has_variables, preview
from pipegen.buildkite.steps import MATRIX_TOKEN
from pipegen.findings import suggest

_SHORT_NAME = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_NAME = rf"(?![^/]{{254}}){_SHORT_NAME}(?:\.{_SHORT_NAME})*"
_LABEL = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_NO_PARENT = r"(?!(?:.*/)?\.\.(?:/|\Z))"
_LABEL_RULE = "up to 63 letters, digits, -, _ and ., with a letter or digit at each end"
_FORMS = {
    "name": (_NAME, "a name: use lower-case letters, digits, - and ."),
    "short_name": (f"(?!.{{64}}){_SHORT_NAME}", "a name: use up to 63 of a-z, 0-9 and -"),
    "label_key": (f"(?:{_NAME}/)?{_LABEL}", f"a label: use an optional domain/ and {_LABEL_RULE}"),
    "annotation_key": (f"(?i:{_NAME}/)?{_LABEL}", f"an annotation's name: use {_LABEL_RULE}"),
    "label_value": (_LABEL, f"a label's value: use {_LABEL_RULE}"),
    "data_key": (r"(?!\.\.|\.\Z)[-\w.]{1,253}", "a key: use letters, digits, -, _ and ."),
    "variable": (r"[ -<>-~]+", "a variable's name: use ASCII, and no ="),
    "resource": (
        rf"cpu|memory|ephemeral-storage|hugepages-\w+|(?!requests\.){_NAME}/{_LABEL}",
        "a resource: use cpu, memory, ephemeral-storage, or a full name such as nvidia.com/gpu",
    ),
    "field_path": (
        r"metadata\.(?:name|namespace|uid|(?:labels|annotations)\['.+'\])"
        r"|spec\.(?:nodeName|host|serviceAccountName)|status\.(?:host|pod)IPs?",
        "a field that a variable can hold, such as metadata.name or spec.nodeName",
    ),
    "relative_path": (f"(?!/){_NO_PARENT}.*", "a relative path without .."),
    "absolute_path": ("/.*", "an absolute path"),
    "host_path": (f"{_NO_PARENT}.*", "a path without .."),
    "port": (rf"(?=.*[a-z])(?!.*--|.{{16}}){_SHORT_NAME}", "a port's name; do not quote a number"),
}
_QUANTITY = re.compile(
    r"([-+]?(?:\d+\.?\d*|\.\d+))(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d{1,3}))?", re.ASCII
)


def is_known(text: str) -> bool:
    """False if the upload or a matrix will put other text into it."""
    return not has_variables(text) and not MATRIX_TOKEN.search(text)


def amount(quantity: Any) -> Decimal | None:
    """The number that a quantity such as `8Gi` stands for. None if it is wrong or not known."""
    if not (match := _QUANTITY.fullmatch(str(quantity).strip())):
        return None
    number, binary, decimal, exponent = match.groups()
    if binary:
        return Decimal(number) * Decimal(1024) ** ("KMGTPE".index(binary) + 1)
    power = 3 * ("num kMGTPE".index(decimal) - 3) if decimal else int(exponent or 0)
    return Decimal(number).scaleb(power)


def value_error(value: Any, type_name: str, name: str) -> str | None:
    """Why `value`, which stands under `name`, does not have the type."""
    shown = inline_json(value) if not isinstance(value, dict | list) else "a list or a map"
    if type_name == "flag":
        return None if isinstance(value, bool) else f"{name} must be true or false, not {shown}"
    if type_name == "port" and type(value) is int:
        type_name = "1..65535"
    if type_name == "int" or ".." in type_name:
        return _number_error(value, type_name, name, shown)
    if type_name == "quantity" and type(value) in (int, float):
        value = str(value)
    if not isinstance(value, str):
        advice = "" if isinstance(value, dict | list) else f'; write "{shown}"'
        return f"{name} must be text, not {shown}{advice}"
    if type_name == "text" or not is_known(value) or not (value or type_name == "quantity"):
        return None
    return _text_error(preview(value), type_name, name)


def _number_error(value: Any, type_name: str, name: str, shown: str) -> str | None:
    if type(value) is not int:
        return f"{name} must be a whole number without quotes, not {shown}"
    low, _, high = type_name.partition("..")
    if high and not int(low) <= value <= int(high):
        octal = "; write a mode with a leading 0, such as 0644" if high == "511" else ""
        return f"{name} must be from {low} to {high}, not {value}{octal}"
    return None


def _text_error(text: str, type_name: str, name: str) -> str | None:
    if type_name == "quantity":
        return _quantity_error(text)
    if type_name == "address":
        try:
            ipaddress.ip_address(text)
        except ValueError:
            return f'"{text}" is not an IP address'
        return None
    if "|" in type_name:
        choices = type_name.split("|")
        return None if text in choices else f'{name} cannot be "{text}"{suggest(text, choices)}'
    pattern, what = _FORMS[type_name]
    if re.fullmatch(pattern, text, re.ASCII | re.DOTALL):
        return None
    respelt = text.lower().replace("_", "-")
    hint = f'; did you mean "{respelt}"?' if re.fullmatch(pattern, respelt, re.ASCII) else ""
    return f'"{text}" is not {what}{hint}'


def _quantity_error(text: str) -> str | None:
    if (number := amount(text)) is not None:
        return f'the quantity "{text}" is negative' if number < 0 else None
    if size := re.fullmatch(r"([\d.]+) ?([kmgtp])i?b?", text, re.IGNORECASE):
        return f'"{text}" is not a quantity; write "{size[1]}{size[2].upper()}i"'
    return f'"{text}" is not a quantity, such as 2, 500m or 8Gi'

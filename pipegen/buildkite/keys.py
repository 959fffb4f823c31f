"""What Buildkite accepts as a step key."""

from __future__ import annotations

import hashlib
import re
import unicodedata

LONGEST_KEY = 100

_ILLEGAL = re.compile(r"[^A-Za-z0-9_:-]+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def key_fault(key: str) -> str | None:
    """Why Buildkite would refuse `key`, if it would."""
    if not key:
        return "is empty"
    if illegal := _ILLEGAL.search(key):
        return f'holds "{illegal[0]}"; a key may have only letters, digits, "_", ":" and "-"'
    if len(key) > LONGEST_KEY:
        return f"has {len(key)} characters, over the limit of {LONGEST_KEY}"
    return "looks like a UUID" if _UUID.fullmatch(key) else None


def derive_key(*parts: str) -> str:
    """A legal key from any names. A hash is added if letters are lost or the key is too long."""
    wanted = "-".join(parts)
    if not key_fault(wanted):
        return wanted
    decomposed = unicodedata.normalize("NFKD", wanted)
    slug = "-".join(piece.strip("-") for piece in _ILLEGAL.split(decomposed) if piece.strip("-"))
    lost_letters = any(char.isalnum() and not char.isascii() for char in decomposed)
    if not lost_letters and not key_fault(slug):
        return slug
    digest = hashlib.sha256(wanted.encode()).hexdigest()[:8]
    return f"{slug[: LONGEST_KEY - len(digest) - 1]}-{digest}"

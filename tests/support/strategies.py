"""Text that is awkward for YAML, for upload and for shells."""

from hypothesis import strategies as st

_PIECES = [
    *"$\\{}()'\"`#:-?*&!|>%@[], \t\nA1",
    *("$$", "${", "${A}", "$A", ":-", "{{", "}}", "{%", "{#", ": ", " #", "---", "\r", "<<"),
    *("1e3", "08", "3.10", "no", "null", "~", "2026-1-2", "0o7"),
    *("é", "🚀", "\x1b", "\x7f", "\x85", "\xa0", "\u2028", "\ufeff", "\ufdd0", "\uffff"),
]

_any_character = st.characters(exclude_characters="\0", exclude_categories=["Cs"])
awkward_text = st.lists(st.sampled_from(_PIECES) | _any_character, max_size=12).map("".join)

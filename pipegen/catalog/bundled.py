"""Where the bundled templates and the example catalogue are."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]

# A wheel carries them inside the package; in a checkout they lie beside it.
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


def is_example(root: Path) -> bool:
    """The example's jobs name files that do not exist."""
    return root.resolve() == BUNDLED.resolve()

import json
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"


def vectors(name):
    """The recorded answers of Buildkite's own libraries. Needs the `shared` fixture."""
    return json.loads((SHARED / "buildkite/vectors" / f"{name}.json").read_text(encoding="utf-8"))

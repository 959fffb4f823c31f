#!/bin/sh
# Reject the CUDA-only calls in portability.toml. Run it from the top of the repository.
set -eu

if ! command -v ruff > /dev/null; then
  tools=$(mktemp -d)
  trap 'rm -rf "$tools"' EXIT
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check 'ruff>=0.17,<0.18'
  PATH=$tools/bin:$PATH
fi

# Without --ignore-noqa, a bare "# noqa" that was meant for another rule would open the gate.
ruff check --config "$(dirname "$0")/portability.toml" --ignore-noqa --no-cache .

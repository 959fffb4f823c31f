"""What an unchecked uploader does in essence: one load and one dump of a file with pure PyYAML."""

import sys
from pathlib import Path

import yaml

yaml.safe_dump(yaml.safe_load(Path(sys.argv[1]).read_text()), sys.stdout, sort_keys=False)

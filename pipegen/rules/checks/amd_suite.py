"""In an AMD suite, a missing field silently drops a job or lets it fail softly.

Only a dialect's files have suites, so the dialect finds these for `lint`.
"""

from pipegen.rules.model import Rule

RULE = Rule("amd-suite", "warning", "A job of an AMD suite that never runs or cannot fail")

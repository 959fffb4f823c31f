"""Settings for selecting levels by the build, and jobs by what changed."""

from typing import Literal

from pipegen.catalog.model import Flag, Model, Text, TextMap, Texts, field

RUN_ALL_WHEN = 'build.source == "schedule" || build.env("RUN_ALL") == "1"'

ImportDepth = Literal["direct", "all", "none"]


class ChangedPaths(Model):
    ignore: Texts = field("If every changed file is one of these, nothing runs.", ())
    run_all: Texts = field("If any changed file is one of these, everything runs.", ())


class Changes(ChangedPaths):
    run_all_when: Text = field("The conditional under which everything runs.", RUN_ALL_WHEN)
    imports: ImportDepth = field(
        "Which modules run a job when they change: those that its test files import directly, all"
        " that they import to any depth, or none.",
        "direct",
    )
    unselected: Literal["drop", "block"] = field(
        "Leave out a job that the change does not select, or offer it behind a block step.", "drop"
    )
    push_base: Literal["webhook", "parent", "last_passed"] = field(
        "What a push to the default branch is compared with.", "webhook"
    )


class LevelSelection(Model):
    parts: dict[str, Text] = field(
        "Groups or jobs that `--level auto` picks without the rest, each with its conditional.", {}
    )
    run_all_when: Text | None = field("Replaces `changes.run_all_when` at this level.")


class SelectionTest(Model):
    """A build and a change, and what they must select."""

    platforms: Texts = field("The platforms to ask. Default: all.", ())
    level: Texts = field("As `--level`. Default: auto.", ())
    files: Texts | None = field("The changed files. Without them, nothing is selected by change.")
    branch: Text | None = field("The build's branch.")
    tag: Text | None = field("The build's tag.")
    source: Text | None = field("What started the build, such as schedule.")
    pull_request: Flag = field("Whether the build is for a pull request.", False)
    labels: Texts = field("The pull request's labels. They imply a pull request.", ())
    env: TextMap = field("The build's environment variables.", {})

    picks: Texts | None = field("Exactly the levels that must be picked.")
    runs: Texts = field("Jobs or groups that must run.", ())
    skips: Texts = field("Jobs or groups that must not run.", ())
    runs_only: Texts | None = field("Exactly the jobs or groups that must run; [] for none.")


class SelectionSettings(Model):
    changes: Changes | None = field("How `--changed` treats particular files.")
    selection_tests: dict[str, SelectionTest] = field("Cases that `check` runs, by name.", {})

"""Gathers the facts about a change: from git, a list, the agent and Buildkite's API."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from pipegen.buildkite.agent import Agent
from pipegen.buildkite.build import Build
from pipegen.cli.output import say
from pipegen.cli.workspace import chosen_schema, read_argument
from pipegen.findings import PipegenError, refusal
from pipegen.lock.selection_rules import change_settings
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError, Repository
from pipegen.repository.tree import Tree
from pipegen.selection.base import PushSources, is_narrower, job_keys
from pipegen.selection.change import NOTHING_KNOWN, History, listed_change, unknown_change
from pipegen.selection.checkout import checkout_of
from pipegen.selection.model import Change, UnknownChange


def find_change(project: LoadedProject, args: Namespace, build: Build) -> Change | UnknownChange:
    # --base and --changed-files take precedence over the agent's own list of files.
    agents_list = build.get("CHANGED_FILES_PATH") if args.base is None else None
    agents_list = agents_list and str(Path(args.first_folder, agents_list))
    path = agents_list if args.changed_files is None else args.changed_files
    try:
        history: History | None = history_of(project, args, build)
    except GitError as error:
        if path is None or args.base is not None:
            return UnknownChange(f"the changed files are unknown: {error}", NOTHING_KNOWN)
        history = None
    if history and path is None:
        return history.change()
    if args.example:
        history, tree = None, None  # the example's paths are made up
    else:
        tree = history.tree if history else Tree.around(Path.cwd())
    try:
        # With no size limit: a list that is cut short would select too little.
        content = read_argument(str(path))
    except PipegenError as error:
        if args.changed_files is not None:
            raise
        return unknown_change(f"BUILDKITE_CHANGED_FILES_PATH: {error.findings[0].message}", history)
    return listed_change(project, "stdin" if path == "-" else str(path), content, history, tree)


def history_of(project: LoadedProject, args: Namespace, build: Build) -> History:
    agent = Agent(os.environ, say, args.first_folder)
    setting = change_settings(project).push_base
    return History(
        project,
        chosen_schema(args),
        Tree.of(_checkout(project, args, build)),
        build,
        PushSources(setting, agent.webhook, partial(_passed_commits, project, args, build)),
        args.base,
        fetch=not args.no_fetch,
    )


def _checkout(project: LoadedProject, args: Namespace, build: Build) -> Repository:
    # In a container, the agent's path may not exist.
    path = build.get("BUILD_CHECKOUT_PATH")
    if path and os.access(Path(args.first_folder, path, ".git"), os.F_OK):
        return Repository.around(Path(args.first_folder, path))
    return Repository.around(Path.cwd()) if args.example else checkout_of(project, Path.cwd())


def _passed_commits(
    project: LoadedProject, args: Namespace, build: Build, branch: str
) -> Iterable[str]:
    from pipegen.cli.builds import api_client  # slow to import, and only `last_passed` needs it

    organization, pipeline = build.get("ORGANIZATION_SLUG"), build.get("PIPELINE_SLUG")
    if not organization or not pipeline:
        raise refusal("no-build", "changes.push_base is last_passed, but this is not a build")
    client = api_client(args.api_url)
    # `review` has none of these options: it is about every pipeline.
    named, levels, only = (vars(args).get(name) for name in ("platform", "level", "only"))
    platform = project.platform(named) if named else None
    keys = job_keys(project, build, platform, levels or ())
    narrower = partial(is_narrower, platform=platform, only=only or ())
    return client.passed_commits(organization, pipeline, branch, keys, build.number, narrower)

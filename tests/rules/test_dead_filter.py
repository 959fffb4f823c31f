import pytest

MAIN, TAG = 'build.branch == "main"', "build.tag != null"


@pytest.mark.parametrize(
    ("condition", "fault"),
    [
        (f'{MAIN} && build.branch == "dev"', "cannot be both"),
        (f"{MAIN} && 'main' != build.branch", "never true"),
        (f"{MAIN} && build.branch =~ /^release/", "does not match"),
        (r"build.branch =~ /^release\// && build.branch =~ /^hotfix/", "cannot match both"),
        (f"{TAG} && {MAIN}", "the tag's name"),
        ("build.tag =~ /^v/ && build.branch == pipeline.default_branch", "the tag's name"),
        (f"{TAG} && build.pull_request.id != null", "not a pull request"),
        ("build.tag == null && build.tag =~ /^v/", "cannot be null"),
        ('build.pull_request.id == null && build.pull_request.labels includes "a"', "only a pull"),
        ("build.pull_request.draft && build.pull_request.draft == false", "cannot be both"),
        ('build.source == "schedule" && build.pull_request.id != null', "scheduled"),
        ('build.branch == "release/*"', "use =~"),
        ('build.branch == "refs/heads/main"', "refs/heads/ in front"),
        ('build.branch == "origin/main"', "origin/ in front"),
        (r"build.tag =~ /^refs\/tags\/v/", "refs/tags/ in front"),
        ('env("X") == null', "never null"),
        ('build.pull_request.id == "false"', "is null when"),
        ('build.branch != "main" || build.branch != "dev"', "always true"),
        ('build.tag != ""', "always true"),
        (f'{MAIN} || build.branch == "release/*"', "one side of ||"),
    ],
)
def test_a_condition_that_does_not_depend_on_the_build(said, condition, fault):
    [message] = said("dead-filter", {"command": "make", "if": condition})
    assert fault in message


@pytest.mark.parametrize(
    "condition",
    [
        f"{MAIN} || {TAG}",
        "build.branch =~ /^v1/ && build.branch =~ /^v2?1/",
        "build.branch =~ /^a|b/ && build.branch =~ /^b/",
        f'{TAG} && build.branch == "v1.0"',
        f"{TAG} && build.branch =~ /^release/",
        'build.tag == "nightly" && build.branch == "nightly"',
        f"{MAIN} && build.pull_request.id != null",
        f"{MAIN} && build.branch =~ /^MA/i",
        'build.pull_request.labels includes "a" && build.pull_request.labels includes "b"',
        "build.pull_request.id == null && !build.pull_request.draft",
        f"{TAG} && build.pull_request.repository.fork != true",
        'build.env("X") == null',
        f'{MAIN} && build.branch == "$$WANTED"',
        f'{MAIN} && build.branch == "${{WANTED:-dev}}"',
        "false",
        f"false && {MAIN}",
        '"on" == "off"',
        " && ".join(f'build.env("V{n}") == "1"' for n in range(40)),
    ],
)
def test_a_condition_that_some_build_passes_or_that_is_a_switch(said, condition):
    assert said("dead-filter", {"command": "make", "if": condition}) == []


@pytest.mark.parametrize(
    "branches",
    [
        "main,dev",
        "main, dev",
        "main|dev",
        "/^v1/",
        "release/.*",
        "v[0-9]*",
        "v?",
        "{a,b}",
        "! main",
        "main || dev",
        "refs/heads/main",
        "origin/main",
        "main or dev",
        "!=main",
        "not main",
        "'main'",
        "release/",
        "main !main",
        "!*",
        "v1.0 !v*",
    ],
)
def test_branches_that_cannot_work(said, branches):
    assert len(said("dead-filter", {"command": "make", "branches": branches})) == 1


@pytest.mark.parametrize(
    "branches", ["main dev", "v1.* !v1.0", "v*.*", ["!a/*", "u:b"], "*", "${B:-a,b}", "c++"]
)
def test_branches_that_work(said, branches):
    assert said("dead-filter", {"command": "make", "branches": branches}) == []


@pytest.mark.parametrize(
    ("own", "count"), [({"if": TAG}, 1), ({"branches": "!main"}, 1), ({"branches": "m*"}, 0)]
)
def test_a_member_must_pass_its_groups_condition_too(said, own, count):
    group = {"group": "g", "if": MAIN, "steps": [{"command": "make", **own}]}
    assert len(said("dead-filter", group)) == count


@pytest.mark.parametrize(("exclude", "count"), [("app/**", 1), ("**", 1), ("app/a/**", 0)])
def test_if_changed_that_excludes_all_it_includes(said, exclude, count):
    step = {"command": "make", "if_changed": {"include": "app/*.py", "exclude": exclude}}
    assert len(said("dead-filter", step)) == count


@pytest.mark.parametrize(
    ("skip", "count"),
    [
        ("$BUILDKITE_BRANCH == 'main'", 1),
        ("build.tag != null", 1),
        ("${SKIP:-false}", 0),
        ("broken while torch==2.9", 0),
    ],
)
def test_skip_is_not_a_condition(said, skip, count):
    assert len(said("dead-filter", {"command": "make", "skip": skip})) == count


def test_a_level_that_no_build_gets(project):
    project.jobs("jobs: {a: {commands: make}}")
    project.write(
        "platforms/pipegen.yml", f"version: 1\nlevels:\n  ready: {{when: '{MAIN} && {TAG}'}}"
    )
    [finding] = [
        f for f in project.run("check", "--format=json").json if f["rule"] == "dead-filter"
    ]
    assert (finding["file"], finding["line"]) == ("platforms/pipegen.yml", 3)

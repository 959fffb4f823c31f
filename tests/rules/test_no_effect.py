import pytest

JOB = {"command": "make"}
OPTIONS = [{"label": "A", "value": "a"}]


@pytest.mark.parametrize("field", ["retry", "plugins", "timeout_in_minutes", "if", "queue"])
def test_a_steps_field_at_the_top_level(said, field):
    [message] = said("no-effect", JOB, **{field: 1})
    assert f"ignores {field} at the top level" in message


def test_top_level_keys_that_count_or_hold_anchors(lint):
    text = """
        name: tests
        cache: .cache
        priority: 1
        retry: &retry {automatic: true}
        plugins:
          - &login {docker-login#v3.0.0: {username: a}}
        steps:
          - {command: make, retry: *retry, plugins: [*login], timeout_in_minutes: 5}
        """
    assert lint(text) == []


@pytest.mark.parametrize(
    "step",
    [
        JOB | {"agents": {"queue": "a", "timeout_in_minutes": 5}},
        JOB | {"env": {"soft_fail": True}},
        JOB | {"matrix": {"setup": ["a"], "exclude": ["a"]}},
        JOB | {"matrix": {"setup": ["a"], "adjustments": [{"with": "a", "agents": {"q": "a"}}]}},
        JOB | {"cache": {"paths": ["a"], "key": "b"}},
        JOB | {"notify": [{"slack": {"channels": ["#a"], "text": "b"}}]},
        JOB | {"concurrency_method": "eager"},
        JOB | {"retry": {"manual": {"reason": "no"}}},
        JOB | {"soft_fail": [{"exit_status": 0}]},
        JOB | {"retry": {"automatic": {"exit_status": 0, "limit": 2}}},
        JOB | {"env": {"queue": "gpu"}},
        JOB | {"agents": {"queues": "gpu"}},
        JOB | {"allow_dependency_failure": True},
        {"block": "b", "fields": [{"text": "A", "key": "a"}, {"text": "B", "key": "a"}]},
        {"block": "b", "fields": [{"select": "A", "key": "a", "options": OPTIONS, "default": "A"}]},
    ],
)
def test_a_setting_that_is_ignored(said, step):
    assert len(said("no-effect", step)) == 1


@pytest.mark.parametrize(
    ("name", "advice"), [("timeout", "on each step"), ("environment", "write env")]
)
def test_another_spelling_at_the_top_level(said, name, advice):
    [message] = said("no-effect", JOB, **{name: 5})
    assert advice in message


def test_the_same_settings_where_they_count(said):
    steps = [
        JOB | {"key": "a", "agents": {"env": "prod", "image": "a"}},
        JOB | {"concurrency_method": "eager", "concurrency": 1, "concurrency_group": "g"},
        JOB | {"retry": {"manual": {"allowed": False, "reason": "no"}}},
        JOB | {"agents": {"queue": "a", "queues": "b"}, "env": {"queue": "a"}},
        JOB | {"retry": {"automatic": {"exit_status": 0, "signal_reason": "agent_stop"}}},
        JOB | {"depends_on": "a", "allow_dependency_failure": True},
        {"wait": None, "continue_on_failure": True},
        JOB | {"allow_dependency_failure": True},
        {"block": "b", "fields": [{"select": "A", "key": "a", "options": OPTIONS, "default": "a"}]},
    ]
    assert said("no-effect", *steps) == []


@pytest.mark.parametrize(
    ("rules", "is_hidden"),
    [
        ([{"exit_status": "*"}, {"exit_status": 143}], True),
        ([{"limit": 1}, {"exit_status": [1, 2], "signal": "kill"}], True),
        ([{"exit_status": 1}, {"exit_status": 2}, {"exit_status": [1, 2]}], True),
        ([{"signal": "SIGKILL"}, {"signal": "kill", "limit": 3}], True),
        ([{"exit_status": -1}, {"exit_status": -1, "signal_reason": "none"}], True),
        ([{"exit_status": 143}, {"exit_status": "*"}], False),
        ([{"exit_status": "*"}, {"exit_status": -1}], False),
        ([{"exit_status": "*"}, {"signal_reason": "agent_stop"}], False),
        ([{"exit_status": 1, "signal_reason": "none"}, {"exit_status": 1}], False),
        ([{"exit_status": 1}, {"exit_status": [1, 2]}], False),
    ],
)
def test_a_retry_rule_behind_a_broader_one(said, rules, is_hidden):
    assert len(said("hidden-retry", JOB | {"retry": {"automatic": rules}})) == is_hidden


def test_one_concurrency_group_has_one_limit(said):
    def job(group, limit):
        return JOB | {"concurrency_group": group, "concurrency": limit}

    [message] = said("concurrency-limits", job("a", 3), job("b", 1), job("a", 3), job("a", 30))
    assert "the limit 30 here, but 3 at pipeline.yml:" in message


def test_the_pipelines_of_a_project_share_their_concurrency_groups(check):
    [finding] = check(
        """
        jobs:
          a: {commands: a, concurrency_group: rig, concurrency: 1}
          b: {commands: b, concurrency_group: rig, concurrency: 2, levels: [merge]}
        """
    )
    assert (finding.rule, finding.line) == ("concurrency-limits", 4)


def test_continuing_on_failure_behind_a_plain_wait(said):
    tolerant = {"wait": None, "continue_on_failure": True}
    assert len(said("no-effect", JOB, "wait", tolerant, JOB)) == 1
    assert said("no-effect", JOB, tolerant, "wait", JOB) == []


@pytest.mark.parametrize(
    ("more", "count"),
    [
        ("", 1),
        (", runner: kubernetes, image: i", 0),
        (", platforms: {amd: {}, cuda: {runner: kubernetes, image: i}}", 0),
    ],
)
def test_the_options_of_a_runner_that_the_job_never_has(check, more, count):
    found = check(f"jobs: {{a: {{commands: [x], kubernetes: {{cpu: 2}}{more}}}}}")
    assert [finding.rule for finding in found] == ["no-effect"] * count

"""Odd but valid pipelines, files as people save them, and what import refuses."""

import json
import random

import pytest
import yaml

from tests.importer.helpers import catalogue, loaded, rendered, run_import
from tests.support.workspace import Workspace

ODD = {
    "short steps": "[{command: a}, wait, {command: b}, block, {command: c}, waiter, input]",
    "aliases": "[{name: N, id: n, command: [a, b]}, {identifier: m, commands: c, depends_on: n}]",
    "explicit types": "[{type: script, command: a}, {type: waiter}, {type: manual, label: Go}]",
    "gates": """
        - {block: ~, label: Go, key: go, fields: [{text: Why, key: why, required: false}]}
        - {wait: ~, continue_on_failure: true, if: build.tag != null}
        - {wait: "Hold $$ on", key: hold}
        - {input: Ask, prompt: "a: b", branches: [main, "!x"]}
        - {block: ""}
    """,
    "trigger": "[{trigger: deploy, async: true, build: {message: $M, env: {A: 1}, meta_data: {}}}]",
    "plugins only": "[{plugins: {docker#v5: {image: a, x: 1.5, y: '1', z: ~}, b#v1: ~}}]",
    "plugin names": "[{command: a, plugins: [cache#v1, {a#v1: {list: [[1], {}, []]}}]}]",
    "matrices": """
        - {label: "{{matrix}}", command: "t {{matrix}}", matrix: [1, "2", true, a]}
        - command: t {{matrix.os}}
          agents: {queue: "{{matrix.os}}"}
          matrix: {setup: {os: [a, b]}, adjustments: [{with: {os: c}, soft_fail: true}]}
    """,
    "dollars": r"""
        - {label: "$$5 $A", command: 'echo $$B \$C ${D:-x} $(e) $${{ f }}', env: {G: "$${{ h }}"}}
        - {label: "cost $", commands: ['echo $? $1 \\$?', "x=$(a)"]}
        - {group: "$G $$", steps: [{command: a, key: "${K:-k}_1"}]}
        - {command: b, depends_on: "${K:-k}_1", timeout_in_minutes: "${T?}", soft_fail: "${S}"}
    """,
    "typed text": """
        - label: "010"
          commands: [true, 12, "no", "", "- x", "#y", " lead", "tail ", "a\\n\\n", "\\tb\\nc", ./d]
          env: {A: 3.10, B: 010, C: ~, D: True, E: 24:00:00, "1": "", "no": "a, b"}
          agents: [queue=a=b, size=4]
    """,
    "fields the catalogue lacks": "[{command: a, timeout: 5, artifacts: 'a/*;b/*'}]",
    "groups": """
        - {group: Same, steps: [{command: a}, wait, {command: b}]}
        - {group: Same, label: Other, key: g, notify: [{slack: "#a"}], steps: [{command: a}]}
        - {group: ~, depends_on: [{step: g, allow_failure: true}], steps: [{block: b}]}
        - {label: Group same, command: c}
    """,
    "names and keys": """
        - {label: Build, key: test, command: a}
        - {label: Test, key: build, command: b, depends_on: test}
        - {label: Image, command: c, depends_on: [image, build]}
        - {label: ":rocket:", command: d}
        - {label: 测试, command: e}
        - {label: levels, command: f}
        - {label: "123", command: g}
        - {label: "null", command: h}
    """,
    "top-level fields": """
        env: {B: b, A: "$B-$$C"}
        agents: [queue=x]
        image: i
        priority: -1
        secrets: [S]
        notify: [{email: a@example.invalid, if: build.state == "failed"}]
        steps: [{command: a}, {command: b, agents: {os: mac}}]
    """,
    "old names": "[{manual: Go, prompt: p}, {manual: ~}, {waiter: ~, key: w}]",
    "quoted flags": """
        - {command: a, allow_dependency_failure: "true", cancel_on_build_failing: "false"}
        - {wait: ~, continue_on_failure: "true"}
        - {trigger: t, async: "true"}
    """,
    "numbers where the schema wants text": """
        - {command: a, matrix: {setup: {j: [1.6, "1.10"]}, adjustments: [{with: {j: 1.7}}]}}
        - {command: b, if: false}
        - {input: Ask, fields: [{select: N, key: n, default: 1, options: [{label: 1, value: 1}]}]}
    """,
    "flags and numbers where the schema wants text": """
        [{command: a}, {wait: true, continue_on_failure: true}, {block: 1, prompt: 2}, {trigger: 3}]
    """,
    "nulls and empty fields": """
        notify: []
        x-base: &base {retry: {automatic: true}, timeout_in_minutes: 5, if: a == b}
        steps:
          - {<<: *base, command: a}
          - {<<: *base, command: b}
          - {<<: *base, command: c, retry: ~, timeout_in_minutes: ~, if: ~, branches: main}
          - {command: d, notify: [], checkout: {}, env: ~}
    """,
    "a group with only a label": "[{group: ~, label: Tests, steps: [command: a]}]",
    "steps for an agent's hook": "[{command: ''}, {label: L, command: ~}, {type: script}]",
    "agents on a trigger": "[{trigger: t, agents: {queue: q}}, {block: b, timeout_in_minutes: 5}]",
    "plugins in one item": "[{command: a, plugins: [{a#v1: ~, b#v1: {c: d}}]}]",
    "a key like a derived one": "[{command: a, key: cuda-ready-b}, {command: b}]",
    "anchors": """
        one: &one {timeout_in_minutes: 1, env: {A: a}}
        two: &two {timeout_in_minutes: 2, priority: 3}
        steps:
          - <<: *one
            <<: *two
            command: a
          - {<<: [*two, *one], command: b}
    """,
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_pipeline_comes_back_the_same(folder, judge, name):
    run_import(folder, ODD[name]).ok()
    assert judge(folder.read("pipeline.yml"), rendered(folder)) == []
    assert "nothing to do" in run_import(folder, ODD[name]).ok().stderr


def test_only_a_step_that_the_schema_objects_to_gets_a_waiver(folder):
    result = run_import(folder, "- {command: a, matrix: [1.5]}\n- {command: b, notify: []}").ok()
    [warning] = result.findings
    assert warning.startswith("pipeline.yml:1:3: warning: Buildkite's schema objects")
    assert ["waive" in job for job in loaded(folder)["jobs"].values()] == [True, False]


def test_a_step_without_agents_clears_the_platforms(folder):
    folder.start().write("platforms/cuda.yml", "hardware: {}\ndefaults: {queue: q}")
    run_import(folder, "[command: a]").ok()
    assert "agents" not in folder.render("cuda")["steps"][0]


def test_a_comment_beside_a_block_scalar_comes_along(folder):
    run_import(folder, "- command: |  # slow\n    make # all\n").ok()
    text = folder.read("platforms/jobs/main.yml")
    assert (text.count("# slow"), text.count("# all")) == (1, 1)


def test_absent_null_and_empty_dependencies_stay_distinct(folder):
    run_import(folder, "[{block: A}, {block: B, depends_on: ~}, {block: C, depends_on: []}]").ok()
    steps = folder.render("cuda")["steps"]
    assert [step.get("depends_on", "absent") for step in steps] == ["absent", None, []]


def test_retry_a_command_list_and_a_group_key_survive(folder):
    job = {"command": ["a", "b"], "retry": {"automatic": [{"exit_status": -1, "limit": 2}]}}
    run_import(folder, json.dumps([{"group": "G", "key": "g", "steps": [job]}])).ok()
    [group] = folder.render("cuda")["steps"]
    [step] = group["steps"]
    assert (group["key"], step["commands"], step["retry"]) == ("g", ["a", "b"], job["retry"])


def test_fields_named_like_python_keywords_survive(folder):
    notify = [{"email": "a@example.invalid", "if": 'build.state == "failed"'}]
    trigger = {"trigger": "next", "async": True, "if": "build.tag != null"}
    run_import(folder, json.dumps({"notify": notify, "steps": [trigger]})).ok()
    assert folder.render("cuda") == {
        "notify": notify,
        "steps": [{**trigger, "key": "cuda-ready-next"}],
    }


def test_an_alias_as_a_plugin_name_gives_its_value(folder):
    run_import(folder, 'x: &p "cache#v1"\nsteps: [{command: a, plugins: [{*p : {k: v}}]}]').ok()
    assert folder.render("cuda")["steps"][0]["plugins"] == [{"cache#v1": {"k": "v"}}]


def test_nested_spellings_are_opened(folder):
    run_import(folder, "[{script: {command: a}}, {wait: {continue_on_failure: true}}]").ok()
    command, wait = folder.render("cuda")["steps"]
    assert (command["commands"], wait["wait"], wait["continue_on_failure"]) == (["a"], None, True)


CLEAN = "steps:\n  - label: Größe\n    command: |\n      a\n      b\n  - command: c\n"
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "no final newline": CLEAN.rstrip().encode(),
    "markers": f"---\n{CLEAN}---\n".encode(),
    "json": json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
    "bare list": CLEAN.removeprefix("steps:\n").encode(),
    "two documents": CLEAN.replace("  - command: c", "---\n- command: c").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_saved_another_way_gives_the_same_catalogue(folder, tmp_path, form):
    run_import(clean := Workspace(tmp_path / "clean"), CLEAN).ok()
    run_import(folder, SAVED[form]).ok()
    assert catalogue(folder) == catalogue(clean)


def test_stdin(folder):
    folder.spawn("import", "-", "--platform", "cuda", "--level", "ready", stdin=CLEAN).ok()
    assert list(loaded(folder)["jobs"]) == ["größe", "c"]


@pytest.mark.parametrize(
    ("content", "place", "words"),
    [
        ("", "1:1", "no steps"),
        ("- command: a\n  timout: 5", "2:3", 'unknown field "timout"'),
        ("- label: x", "1:3", "does nothing"),
        ("- command: a\n  plugins:\n  - docker#v5:\n    image: i", "3:5", "too many properties"),
        ("- command:\n  - echo a: b", "2:5", "quote the whole text"),
        ("- command: a\n  env: [A=b]", "2:3", "expected a map"),
        ("- command: ${A[0]}", "1:12", "upload cannot expand"),
        ("- {command: a, id: k}\n- {command: b, id: k}", "2:20", "already taken"),
        ("- command: a\n- command: b\n  steps: [command: c]", "3:3", "steps"),
        ("- command: a\n- group: G\n  steps: text", "2:3", "no steps"),
        ("- group: G\n  steps: []", "1:3", "no steps"),
        ("- group: G\n  steps:\n  - {group: H, steps: [wait]}", "3:5", "group inside a group"),
        ("- command: a\n---\n- wait", "3:3", "a level of its own"),
        (
            "steps: [command: a]\n---\nagents: {queue: q}\nsteps: [command: b]",
            "3:1",
            "a level of its own",
        ),
    ],
)
def test_a_refusal_points_into_the_file_and_writes_nothing(folder, content, place, words):
    result = run_import(folder, content)
    assert (result.status, catalogue(folder)) == (1, {})
    assert any(f.startswith(f"pipeline.yml:{place}:") and words in f for f in result.findings)


def test_what_buildkite_ignores_is_named(folder):
    result = run_import(folder, "timeout: 5\nsteps: [{command: a, commands: [b]}]").ok()
    assert [finding.split(": ")[2][:11] for finding in result.findings] == [
        '"timeout" i',
        "command is ",
    ]
    assert folder.render("cuda")["steps"][0]["commands"] == ["b"]
    assert "matches pipeline.yml but for the fields left out above" in result.stderr


TEXTS = [
    "a",
    "b c",
    "$A",
    "$$B",
    "\\$C",
    "$?",
    "x: y",
    "it's",
    '"q"',
    "é",
    "1",
    "a\nb\n",
    "$${{ x }}",
]
CHOICES = {
    "label": ["One", "Two", "Three", ":x: Four", "$L", "one"],
    "agents": [{"queue": "gpu_1"}, {"queue": "gpu_4"}, {"queue": "q", "gpus": 2}, {"os": "mac"}],
    "plugins": [["a#v1"], *([{"docker#v5": {"gpus": str(n), "shm": f"{8 * n}g"}}] for n in (1, 2))],
    "env": [{"A": "1"}, {"A": "1", "B": "2"}, {"B": "$$"}],
    "retry": [{"automatic": True}, {"manual": False}, {"automatic": {"limit": 1}, "manual": True}],
    "depends_on": [None, [], "outside", ["outside", "one"]],
    "timeout_in_minutes": [5, 10],
    "soft_fail": [True, False, [{"exit_status": 1}]],
    "if": ["build.tag != null"],
    "image": ["i:1"],
}


def random_pipeline(rng):
    habits = {name: rng.choice(values) for name, values in CHOICES.items() if rng.random() < 0.3}

    def job():
        own = {name: rng.choice(values) for name, values in CHOICES.items() if rng.random() < 0.3}
        label = {"label": rng.choice(CHOICES["label"])}
        return {**habits, **label, **own, "commands": rng.sample(TEXTS, rng.randint(1, 2))}

    def step():
        if rng.random() < 0.7:
            return job()
        extra = rng.choice([{}, {"depends_on": "outside"}, {"if": "build.tag == null"}])
        group = {"group": rng.choice("GH"), **extra, "steps": [job(), job()]}
        return rng.choice([group, group, "wait", {"block": "Go", **extra}])

    top = rng.choice([{}, {"env": {"T": "1"}}, {"agents": {"queue": "all"}}])
    return yaml.safe_dump({**top, "steps": [step() for _ in range(rng.randint(1, 6))]})


@pytest.mark.parametrize("seed", range(12))
def test_random_pipelines_add_up_and_each_stays_the_same(folder, judge, seed):
    rng = random.Random(seed)
    targets = [(platform, level) for platform in ("cuda", "amd") for level in ("ready", "merge")]
    sources = {target: random_pipeline(rng) for target in rng.sample(targets, len(targets))}
    for target, text in sources.items():
        run_import(folder, text.encode(), *target).ok()
    for target, text in sources.items():
        assert judge(text, rendered(folder, *target)) == []


def test_a_top_level_field_is_kept_or_refused(folder):
    result = run_import(folder, "cach: models\nsteps: [command: a]")
    assert (result.status, catalogue(folder)) == (1, {})
    assert 'did you mean "cache"' in result.findings[0]
    run_import(folder, "cache: models\nsteps: [command: a]").ok()
    assert folder.render("cuda")["cache"] == "models"


@pytest.mark.parametrize("start", ["", "steps:\n"])
def test_a_value_that_yaml_changes_is_named(folder, start):
    [warning] = run_import(folder, f"{start}- {{command: a, env: {{PY: 3.10}}}}").ok().findings
    assert warning.startswith(f"pipeline.yml:{2 if start else 1}:26:")
    assert warning.endswith("[changed-value]")

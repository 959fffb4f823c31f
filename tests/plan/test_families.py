"""Variants, bases, `extends`, `inherited` and shared hardware."""

import pytest

FAMILY = """
    bases:
      e2e: {group: E2E, timeout_in_minutes: 30, artifact_paths: [a.log]}
    jobs:
      accuracy:
        extends: e2e
        artifact_paths: ["${{ inherited }}", b.log]
        sources: ["app/${{ variant }}/"]
        commands: ["pytest test_${{ variant }}.py # ${{ job }}"]
        variants:
          qwen:
          wan: {gpus: 2, levels: [merge], timeout_in_minutes: "${{ inherited * 2 }}"}
      summary: {commands: sum, depends_on: accuracy}
"""


def test_each_variant_is_a_job(project):
    project.jobs(FAMILY)
    steps = project.steps("amd", "merge")
    wan = steps["amd-merge-accuracy-wan"]
    assert wan["commands"] == ["pytest test_wan.py # accuracy-wan"]
    assert (wan["agents"], wan["timeout_in_minutes"]) == ({"queue": "mi300-2"}, 60)
    assert wan["artifact_paths"] == ["a.log", "b.log"]
    assert steps["amd-merge-accuracy-qwen"]["timeout_in_minutes"] == 30
    assert len(steps["amd-merge-group-e2e"]["steps"]) == 2


def test_a_dependency_on_a_family_is_one_on_the_variants_that_run(project):
    project.jobs(FAMILY)
    assert project.steps()["amd-ready-summary"]["depends_on"] == ["amd-ready-accuracy-qwen"]
    assert len(project.steps("amd", "merge")["amd-merge-summary"]["depends_on"]) == 2


def test_a_family_renders_as_its_jobs_written_out(project):
    project.jobs("jobs: {t: {commands: 'x ${{ variant }}', variants: [a, 3.10]}}")
    family = project.render()
    project.jobs("jobs: {t-a: {commands: x a}, t-3.10: {commands: x 3.10}}")
    assert project.render() == family


def test_extends_reaches_jobs_of_other_files_and_later_ones_win(project):
    project.write(
        "platforms/jobs/z.yml",
        """
        defaults: {priority: 9}
        bases:
          root: {commands: [root]}
          left: {extends: root, commands: ["${{ inherited }}", left], env: {A: left, L: x}}
          right: {extends: root, commands: ["${{ inherited }}", right], env: {A: right}}
        jobs:
          parent: {extends: [left, right], levels: {ready: {env: {R: x}}}}
        """,
    )
    project.jobs("jobs: {child: {extends: parent, commands: ['${{ inherited }}', child]}}")
    child = project.steps()["amd-ready-child"]
    assert child["commands"] == ["root", "left", "right", "child"]
    assert child["env"] == {"A": "right", "L": "x", "R": "x"}
    assert "priority" not in child
    assert "no jobs at merge" in project.refused("amd", "merge")[0]


def test_variants_are_inherited_like_levels(project):
    project.jobs("""
        bases:
          models: {commands: "${{ variant | default('all') }}", variants: {a: {gpus: 2}, b: }}
        jobs:
          more: {extends: models, variants: {c: }}
          fewer: {extends: models, variants: [a]}
          none: {extends: models, variants: null}
    """)
    steps = project.steps()
    assert [key.removeprefix("amd-ready-") for key in steps] == [
        *("more-a", "more-b", "more-c", "fewer-a", "none")
    ]
    assert steps["amd-ready-fewer-a"]["agents"] == {"queue": "mi300-2"}
    assert steps["amd-ready-none"]["commands"] == ["all"]


def test_inherited_works_at_any_depth_and_in_any_layer(project):
    project.jobs("""
        defaults:
          env: {FLAGS: -x, KEPT: k}
          runner: docker
          image: app
          docker: {volumes: ["a:/a"]}
        jobs:
          first: {commands: x}
          second: {commands: x}
          job:
            commands: ["${{ inherited }}", x]
            depends_on: first
            env: {FLAGS: "${{ inherited }} -v"}
            levels:
              ready:
                depends_on: ["${{ inherited }}", second]
                docker: {volumes: ["${{ inherited }}", "b:/b"]}
                env: {FLAGS: "${{ inherited }} -s"}
    """)
    step = project.steps()["amd-ready-job"]
    assert (step["commands"], step["env"]) == (["x"], {"FLAGS": "-x -v -s", "KEPT": "k"})
    assert step["depends_on"] == ["amd-ready-first", "amd-ready-second"]
    assert step["plugins"][0]["docker#v5.13.0"]["volumes"] == ["a:/a", "b:/b"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bases: {b1: {}}\njobs: {a: {extends: b2, commands: x}}", ":2:21: error: no base or job"),
        ("jobs: {a: {extends: b, commands: x}, b: {extends: a}}", "a -> b -> a [bad-extends]"),
        ("bases: {b: {extends: b}}\njobs: {a: {commands: x}}", "b -> b [bad-extends]"),
        ("bases: {a: {}}\njobs: {a: {commands: x}}", "[duplicate-name]"),
        ("jobs: {a: {commands: x, variants: [b]}, a-b: {commands: x}}", "[duplicate-name]"),
        ("jobs: {a: {commands: x, variants: []}}", "has no variants"),
        ("jobs: {a: {commands: x, variants: {b: {variants: [c]}}}}", "[misplaced-field]"),
        ("jobs: {a: {commands: x, variants: {b: {extends: a}}}}", "[misplaced-field]"),
        ("defaults: {variants: [b]}\njobs: {a: {commands: x}}", "[misplaced-field]"),
        ("jobs: {a: {commands: x, variants: {b: {gpu: 2}}}}", 'did you mean "gpus"?'),
        ("jobs: {a: {commands: '${{ variant }}'}}", '"variant" has no value here'),
        ("jobs: {a: {commands: x, label: '${{ inherited }}'}}", '"inherited" has no value here'),
        ("jobs: {a: {commands: x, movable_to: mi30}}", 'did you mean "mi300"?'),
        ("jobs: {a: {commands: x, quarantine: {reason: r, until: 1/2/27}}}", "expected a date"),
        ("jobs: {a: {commands: x, quarantine: {reason: ' ', until: 2027-01-02}}}", "be empty"),
        (
            "defaults: {commands: x}\njobs: {a: {levels: merge, variants: v}, b: {depends_on: a}}",
            '"a" does not run on amd at ready',
        ),
    ],
)
def test_mistakes(project, text, expected):
    project.jobs(text)
    assert expected in project.refused()[0]


def test_a_long_chain_is_refused_without_a_crash(project):
    bases = "".join(f"  b{n}: {{extends: b{n + 1}}}\n" for n in range(2000))
    project.jobs(f"bases:\n{bases}  b2000: {{commands: x}}\njobs: {{a: {{extends: b0}}}}")
    assert any("[input-limit]" in finding for finding in project.refused())


def test_a_base_that_nothing_extends_is_pointed_out(project):
    project.jobs("bases: {lost: {commands: x}}\njobs: {a: {commands: x}}")
    assert "[unused-base]" in project.run("render", "amd", "--level=ready").ok().stderr


def test_shared_hardware(project):
    project.append(
        "platforms/pipegen.yml",
        """
        hardware:
          cpu: {gpu_counts: [0], queue: cpu, image: "app:${{ platform }}"}
          big-cpu: {extends: CPU, queue: big}
        """,
    )
    project.write("platforms/amd.yml", "hardware: {cpu: {priority: 2}}")
    project.write("platforms/cuda.yml", "vars: {}")
    project.jobs("jobs: {a: {commands: x, hardware: big-cpu, gpus: 0}}")
    amd, cuda = project.steps()["amd-ready-a"], project.steps("cuda")["cuda-ready-a"]
    assert (amd["agents"], amd["image"], amd["priority"]) == ({"queue": "big"}, "app:amd", 2)
    assert (cuda["image"], "priority" in cuda) == ("app:cuda", False)


@pytest.mark.parametrize(
    ("hardware", "expected"),
    [("{a: {extends: bb}, b: {}}", 'no hardware "bb"'), ("{a: {extends: A}}", "each other")],
)
def test_hardware_mistakes(project, hardware, expected):
    project.write("platforms/amd.yml", f"hardware: {hardware}")
    project.jobs("jobs: {a: {commands: x, queue: q}}")
    assert expected in project.refused()[0]


def test_only_movable_jobs_move(project):
    project.append("platforms/amd.yml", "# new\n  mi355: {queue: new}\n")
    project.jobs("jobs: {a: {commands: x, movable_to: [mi355]}, b: {commands: x}}")
    steps = project.steps("amd", "ready", "--hardware=mi355").values()
    assert [step["agents"]["queue"] for step in steps] == ["new", "mi300-1"]
    assert "in movable_to" in project.refused("amd", "ready", "--hardware=mi300")[0]


@pytest.mark.parametrize("until", ["2001-01-01", "2999-01-01"])
def test_a_quarantined_job_fails_softly_whatever_the_date(project, until):
    project.jobs(f"""
        jobs:
          a:
            commands: x
            quarantine: {{reason: flaky, until: {until}}}
            levels: {{ready: , merge: {{quarantine: null}}}}
    """)
    assert project.steps()["amd-ready-a"]["soft_fail"] is True
    assert "soft_fail" not in project.steps("amd", "merge")["amd-merge-a"]


def test_a_base_of_both_the_defaults_and_the_job_counts_once(project):
    project.jobs("""
        defaults: {extends: root, commands: ["${{ inherited }}", file]}
        bases:
          root: {commands: ["${{ inherited }}", root]}
          e2e: {extends: root, commands: ["${{ inherited }}", e2e]}
        jobs:
          a: {extends: e2e, variants: [x]}
    """)
    assert project.steps()["amd-ready-a-x"]["commands"] == ["root", "file", "e2e"]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("{commands: x, variants: ['${{ vars.model }}']}", "a variant needs a plain name"),
        ("{commands: x, variants: {'': }}", "a variant needs a plain name"),
        ("{extends: accuracy-wan}", '"accuracy-wan" is a variant'),
    ],
)
def test_a_misused_variant_is_refused(project, job, message):
    project.jobs(FAMILY)
    project.write("platforms/jobs/more.yml", f"jobs: {{other: {job}}}")
    [finding] = project.refused()
    assert finding.startswith("platforms/jobs/more.yml:1:")
    assert message in finding


@pytest.mark.parametrize(("field", "name"), [("levels", "ready"), ("platforms", "amd")])
def test_a_null_that_does_not_widen_a_job_is_reported(project, field, name):
    project.jobs(f"""
        bases:
          narrow: {{commands: x, {field}: [{name}]}}
        jobs:
          a: {{extends: narrow, {field}: null, variants: [x, y]}}
          b: {{commands: y, {field}: null}}
    """)
    [finding] = project.run("render", "amd", "--level=ready").ok().findings
    assert finding.startswith("platforms/jobs/jobs.yml:4:")
    assert f"null does not clear the {field} at platforms/jobs/jobs.yml:2" in finding


def test_a_warning_does_not_hide_unknown_hardware(project):
    project.jobs("""
        jobs:
          a: {commands: x, movable_to: mi30}
          b: {commands: x, platforms: {amd: {unsupported: no driver}}}
    """)
    assert 'did you mean "mi300"?' in project.refused()[0]


def test_a_platforms_variants_replace_the_jobs_own_there(project):
    project.jobs("""
        bases: {slow: {timeout_in_minutes: 90}}
        jobs:
          accuracy:
            commands: ["run ${{ variant | default('all') }}"]
            platforms:
              amd:
              CUDA: {gpus: 4, variants: {one: {gpus: 1}, four: {extends: slow, levels: [merge]}}}
          speed:
            commands: [x]
            variants: {a: {priority: 1}, b: }
            platforms: {amd: , cuda: {variants: {a: {gpus: 2}, c: }}}
          verdict: {commands: [x], depends_on: accuracy}
    """)
    amd, cuda = project.steps("amd", "merge"), project.steps("cuda", "merge")
    assert [step["label"] for step in amd.values()] == ["accuracy", "speed-a", "speed-b", "verdict"]
    assert {step["label"]: step["agents"]["queue"] for step in cuda.values()} == {
        "accuracy-one": "l4-1",
        "accuracy-four": "l4-4",
        "speed-a": "l4-2",
        "speed-c": "l4-1",
        "verdict": "l4-1",
    }
    assert amd["amd-merge-speed-a"]["agents"] == {"queue": "mi300-1"}
    assert cuda["cuda-merge-speed-a"]["priority"] == 1
    assert cuda["cuda-merge-accuracy-four"]["timeout_in_minutes"] == 90
    assert cuda["cuda-merge-accuracy-four"]["commands"] == ["run four"]
    assert len(cuda["cuda-merge-verdict"]["depends_on"]) == 2
    assert "cuda-ready-accuracy-four" not in project.steps("cuda", "ready")
    assert "job, cuda, variant one" in project.run("explain", "accuracy-one").ok().stdout
    report = project.run("report").ok().stdout
    assert "runs as" in report and "UNEXPLAINED GAP" not in report
    project.append("platforms/pipegen.yml", "contracts: {both: {counterpart_on: [amd, cuda]}}")
    project.run("lock").ok()
    project.run("check").ok()


def test_a_job_may_have_only_a_platforms_variants(project):
    project.jobs("jobs: {a: {commands: [x], platforms: {cuda: {variants: [p, q]}}}}")
    assert list(project.steps("cuda")) == ["cuda-ready-a-p", "cuda-ready-a-q"]


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ("[]", "has no variants"),
        ("{p: {platforms: [amd]}}", "cannot have platforms"),
        ("{p: {variants: [q]}}", "a variant cannot have variants"),
        ("{p: {gpu: 2}}", 'did you mean "gpus"'),
    ],
)
def test_mistakes_in_a_platforms_variants(project, variants, message):
    project.jobs("jobs: {a: {commands: [x], platforms: {cuda: {variants: " + variants + "}}}}")
    assert message in project.refused("cuda")[0]

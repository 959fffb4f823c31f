import pytest

LAYERS = ["platform", "hardware", "file", "job", "level", "on-platform", "platform-level"]


@pytest.mark.parametrize("count", range(1, len(LAYERS) + 1))
def test_the_highest_layer_wins_and_maps_merge(project, count):
    given = [
        f"priority: {rank}, env: {{TOP: {name}, L{rank}: x}}, artifact_paths: [{name}]"
        if rank < count
        else "label: a"
        for rank, name in enumerate(LAYERS)
    ]
    project.write(
        "platforms/amd.yml",
        f"defaults: {{hardware: m, {given[0]}}}\nhardware: {{m: {{queue: q, {given[1]}}}}}",
    )
    project.jobs(f"""
        defaults: {{{given[2]}}}
        jobs:
          a: {{commands: make, {given[3]},
              levels: {{ready: {{{given[4]}}}}},
              platforms: {{amd: {{{given[5]}, levels: {{ready: {{{given[6]}}}}}}}}}}}
    """)
    step, top = project.steps()["amd-ready-a"], LAYERS[count - 1]
    assert (step["priority"], step["artifact_paths"]) == (count - 1, [top])
    assert step["env"] == {"TOP": top} | {f"L{rank}": "x" for rank in range(count)}


def test_null_clears_what_a_lower_layer_gave(project):
    project.jobs("""
        defaults: {timeout_in_minutes: 60, env: {A: b}, agents: {os: linux}, retry: {manual: false}}
        jobs:
          a:
            commands: make
            timeout_in_minutes: null
            env: ~
            agents: {os: null}
            retry: {manual: , automatic: true}
    """)
    step = project.steps()["amd-ready-a"]
    assert step.keys() == {"label", "key", "commands", "agents", "retry"}
    assert (step["agents"], step["retry"]) == ({"queue": "mi300-1"}, {"automatic": True})


def test_vars_from_project_level_platform_and_job(project):
    project.write(
        "platforms/pipegen.yml",
        "version: 1\nvars: {a: s, b: s, c: s, d: s, e: s}\n"
        "levels: {ready: {vars: {b: l, c: l, d: l, e: l}}}",
    )
    project.append(
        "platforms/amd.yml", "vars: {c: p, d: p, e: p}\nlevels: {ready: {vars: {d: pl, e: pl}}}"
    )
    project.jobs("""
        jobs:
          a: {vars: {e: j}, commands: "${{ [vars.a, vars.b, vars.c, vars.d, vars.e] }}"}
    """)
    assert project.steps()["amd-ready-a"]["commands"] == ["s", "l", "p", "pl", "j"]


def placements(project):
    rows = project.run("list", "--format=json").ok().json
    return {f"{row['platform']}/{row['level']}" for row in rows}


@pytest.mark.parametrize(
    ("defaults", "own", "expected"),
    [
        ("", "", "amd/ready amd/merge cuda/ready cuda/merge"),
        ("", "levels: merge", "amd/merge cuda/merge"),
        (
            "",
            "levels: [ready], platforms: {cuda: , amd: {levels: [merge]}}",
            "cuda/ready amd/merge",
        ),
        ("", "levels: [ready], platforms: {cuda: , amd: {unsupported: why}}", "cuda/ready"),
        ("levels: [ready], platforms: [amd]", "", "amd/ready"),
        ("levels: [ready], platforms: [amd]", "levels: {merge: }", "amd/merge"),
        ("levels: [ready], platforms: {amd: }", "platforms: {cuda: }", "amd/ready cuda/ready"),
        ("levels: [ready], platforms: {amd: }", "platforms: [cuda]", "cuda/ready"),
        ("platforms: {amd: {levels: [ready]}}", "", "amd/ready"),
        ("platforms: {amd: {levels: [ready]}}", "levels: [merge]", "amd/merge"),
    ],
)
def test_where_a_job_runs(project, defaults, own, expected):
    project.jobs(f"defaults: {{{defaults}}}\njobs:\n  a: {{commands: make, {own}}}")
    assert placements(project) == set(expected.split())


def test_a_platform_may_lack_a_level(project):
    project.append("platforms/cuda.yml", "levels: {merge: {unsupported: too few machines}}")
    project.jobs("jobs: {a: {commands: make}}")
    assert placements(project) == {"amd/ready", "amd/merge", "cuda/ready"}
    assert project.refused("cuda", "merge") == [
        "pipegen: error: cuda has no merge level: too few machines; it has ready [empty-level]"
    ]


def test_files_add_up_in_sorted_order(project):
    for name in ("b/z", "a", "b/a/c", "c"):
        project.write(f"platforms/jobs/{name}.yml", f"jobs: {{{name}: {{commands: make}}}}")
    assert [step["label"] for step in project.render()["steps"]] == ["a", "b/a/c", "b/z", "c"]


def test_hardware_alone_routes_a_job(project):
    project.jobs("""
        jobs:
          smallest: {commands: make, label: "l4-4 cpu"}
          four: {commands: make, gpus: 4}
          own: {commands: make, hardware: null, agents: {queue: cpu}}
          anywhere: {commands: make, hardware: null, agents: {}}
    """)
    assert [step.get("agents") for step in project.render()["steps"]] == [
        {"queue": "mi300-1"},
        {"queue": "mi300-4"},
        {"queue": "cpu"},
        None,
    ]


def test_a_new_platform_and_level_take_no_python(project):
    project.write("platforms/pipegen.yml", "version: 1\nlevels: [weekly]")
    project.write("platforms/tpu.yml", "hardware: {v6: {gpu_counts: [8], queue: 'v6-${{ gpus }}'}}")
    project.jobs("jobs: {a: {commands: make, platforms: {tpu: {hardware: v6}}}}")
    assert project.steps("tpu", "weekly")["tpu-weekly-a"]["agents"] == {"queue": "v6-8"}


def test_pipeline_fields_by_level(project):
    project.write(
        "platforms/pipegen.yml",
        """
        version: 1
        pipeline: {env: {Z: "1", A: $Z}, agents: {queue: cpu}}
        levels:
          ready:
          merge: {pipeline: {env: {LEVEL: "${{ level }}"}, notify: [email: ci@example.invalid]}}
        """,
    )
    project.jobs("jobs: {a: {commands: make, hardware: null}}")
    assert project.render("amd", "ready").keys() == {"env", "agents", "steps"}
    both = project.render("amd", "ready,merge")
    assert list(both["env"].items()) == [("Z", "1"), ("A", "$Z")]
    assert both["notify"] == [{"email": "ci@example.invalid"}]


def test_levels_that_disagree_on_the_build_wide_env_are_not_combined(project):
    project.append("platforms/pipegen.yml", "pipeline: {env: {LEVEL: '${{ level }}'}}")
    project.jobs("jobs: {a: {commands: make}}")
    [finding] = project.refused("amd", "ready,merge")
    assert finding.startswith("platforms/pipegen.yml:3:25: error: env.LEVEL")

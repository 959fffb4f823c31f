"""How the fields layer, and the ones that are refused."""

import pytest

from tests.support.job_runner import uploaded


@pytest.mark.parametrize(
    ("fields", "line", "says"),
    [
        ({"cleanup_minutes": 5}, "cleanup_minutes", "needs a number as the timeout_in_minutes"),
        ({"cleanup_minutes": 5, "timeout_in_minutes": "$T"}, "cleanup_minutes", "needs a number"),
        ({"cleanup_minutes": 5, "timeout_in_minutes": 5}, "cleanup_minutes", "none of its 5"),
        ({"expect": {"devices": True}}, "devices", "needs a device_probe on amd"),
        ({"expect": {"devices": "all"}}, "devices", "expected true, false or a number"),
        ({"expect": {"junit": "a", "test": 3}}, '"test"', 'did you mean "tests"?'),
        ({"expect": {"min_tests": 3}}, "min_tests", "needs expect.junit"),
        ({"expect": {"junit": "a", "tests": 0}}, '"tests"', "greater than 0"),
        ({"expect": {"junit": "a", "tests": 2, "min_tests": 3}}, '"tests"', "no run has exactly 2"),
        ({"expect": {"junit": "a[.xml"}}, "junit", "a [ is never closed"),
        ({"expect": {"junit": "{a,b}" * 30}}, "junit", "more than 64 alternatives"),
        ({"expect": {"artifacts": ["a", "out/"]}}, "out/", 'write "out/**/*"'),
        ({"working_dir": "$(pwd)/a"}, "working_dir", "can hold $NAME and ${NAME}"),
        (
            {"working_dir": "{{matrix}}", "matrix": ['a"b']},
            "working_dir",
            "cannot be used in a path",
        ),
    ],
)
def test_what_cannot_work_is_refused_at_its_line(one_agent, fields, line, says):
    one_agent.define(commands=["test"], platforms=["amd"], **fields)
    [finding] = one_agent.project.refused()
    assert says in finding
    source = one_agent.project.read("platforms/jobs/jobs.yml").splitlines()
    assert line in source[int(finding.split(":")[1]) - 1]


def test_the_platform_and_the_hardware_give_fields_that_a_job_can_change(project):
    project.write(
        "platforms/amd.yml",
        """
        defaults:
          hardware: gpu
          before: [platform-before]
          device_probe: count-devices
          expect: {devices: true, junit: "${{ job }}.xml"}
        hardware:
          gpu: {gpu_counts: [0, 16], queue: gpu, after: [hardware-after]}
        """,
    )
    project.jobs("""
        defaults: {platforms: [amd], commands: [test]}
        jobs:
          big: {gpus: 16, before: [own-before], expect: {tests: "${{ 2 * gpus }}"}}
          cpu: {gpus: 0, after: null, expect: {junit: null}}
        """)
    steps = project.steps()
    script = "\n".join(uploaded(steps["amd-ready-big"]["commands"]))
    for part in ("own-before", "hardware-after", "count-devices", "-eq 16", "-eq 32", "big.xml"):
        assert part in script
    assert "platform-before" not in script
    assert steps["amd-ready-cpu"]["commands"] == ["platform-before", "test"]


def test_a_job_that_is_only_a_plugin_gets_a_warning_and_no_script(one_agent):
    one_agent.define(plugins=["lint#v1"], after=["tidy"])
    result = one_agent.project.run("render", "amd", "--level=ready", "--format=json").ok()
    assert "has no commands, so after does nothing" in result.stderr
    assert "commands" not in result.json["steps"][0]

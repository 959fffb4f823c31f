"""Mistakes from public bug reports that older rules were extended to find."""

import pytest


@pytest.fixture
def repository(folder):
    folder.write("demos/train/run.py", "print(os.getenv('LIMIT'))\n")
    folder.write("ci/bench.sh", 'serve "${LIMIT:-60}" "$MODEL"\n')
    folder.write(".gitignore", "build/\n")
    folder.commit()
    return folder


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("A=1 python3 demos/old/run.py", 1),
        ("cd demos && torchrun --nproc-per-node 2 demos/train/run.py", 1),
        ("bash gone.sh", 1),
        ("source ci/gone.sh", 1),
        ("timeout 5m ./ci/gone.sh", 1),
        ("uv run gone.py", 1),
        ("bash -c 'ci/gone --fast'", 1),
        ("julia --project demos/gone.jl", 1),
        ("docker run --mount type=bind,src=$$PWD,dst=/s -w /s image python demos/gone.py", 1),
        ("./setup && python demos/gone.py && tar czf a.tgz demos/gone.py", 1),
        ("buildkite-agent artifact download '*.whl' . && python demos/gone.py", 1),
        ("buildkite-agent artifact download 'demos/*' . && python demos/new.py", 0),
        ("curl -O $$URL && bash install.sh", 0),
        ("npm ci && node_modules/.bin/x.sh", 0),
        ("source ci/local.sh || true", 0),
        ("{ echo a; } > ci/made.sh; bash ci/made.sh", 0),
        ("cd demos && python train/run.py", 0),
        ("on-the-path.sh; python -m some.module; python /opt/x.py; python $$DIR/x.py", 0),
        ("git clone https://host/tools.git && python tools/x.py", 0),
        ("curl -O https://host/get.py && python get.py", 0),
        ("echo 'print()' > made.py; python made.py", 0),
        ("tar xf a.tgz; bash inside/x.sh", 0),
        ("bash build/x.sh", 0),
        ("if [ -f local.sh ]; then . ./local.sh; fi", 0),
        ("docker run image python app/x.py", 0),
    ],
)
def test_a_script_must_exist_as_seen_from_its_folder(repository, said, command, count):
    assert len(said("dead-path", {"command": command})) == count


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ({"plugins": ["docker-login#v3.0.0", {"artifacts#v1.9.0": {"upload": "a"}}]}, 1),
        ({"plugins": [{"docker#v5.13.0": {"image": "a"}}]}, 1),
        ({"command": "python demos/{{matrix}}/run.py", "matrix": ["train", "gone"]}, 1),
        ({"plugins": [{"docker#v5.13.0": {"image": "a", "volumes": ["/d:/workdir/d"]}}]}, 0),
        ({"plugins": [{"artifacts#v1.9.0": {"download": "d/*"}}]}, 0),
        ({"plugins": [{"kubernetes": {"checkout": {"skip": True}}}]}, 0),
        ({"env": {"BUILDKITE_REPO": "other"}}, 0),
    ],
)
def test_a_script_is_missing_only_if_the_job_sees_just_the_checkout(
    repository, said, fields, count
):
    assert len(said("dead-path", {"command": "python d/x.py", **fields})) == count


def test_a_missing_script_is_a_warning_that_names_the_moved_file(repository, check):
    jobs = "jobs: {a: {commands: [python demos/run.py]}}"
    [finding] = check(jobs, tracked=["demos/train/run.py"])
    assert (finding.rule, finding.severity) == ("dead-path", "warning")
    assert 'did you mean "demos/train/run.py"' in finding.message


@pytest.mark.parametrize(
    ("path", "count"),
    [("demos/", 0), ("demos/tr", 0), ("**/*.py", 0), ("demo/", 1), ("demos/*.md", 1), ("./ci", 1)],
)
def test_a_path_that_monorepo_diff_watches_must_match(repository, said, path, count):
    watch = [{"path": path, "config": {"command": "make"}}]
    for plugin in ("monorepo-diff#v1.4.0", "someone/monorepo-diff#v2.0.0"):
        assert len(said("dead-path", {"plugins": [{plugin: {"watch": watch}}]})) == count


@pytest.mark.parametrize(
    ("options", "count"),
    [("-e MODEL", 1), ("-e MODEL -e LIMIT", 0), ('-e MODEL --env LIMIT="$LIMIT"', 0), ("", 2),
     ("-eMODEL -eLIMIT", 0), ("$MORE", 0), ("--env-file vars", 0), ("$(more-options) --rm", 0)],
)  # fmt: skip
def test_a_wrapper_must_pass_in_what_the_container_reads(repository, said, options, count):
    repository.write("ci/box.sh", f'docker run -v "$PWD:/src" -w /src {options} app "$@"\n')
    repository.commit()
    step = {
        "commands": ["export MODEL=big", "ci/box.sh bash ci/bench.sh"],
        "env": {"LIMIT": "9", "X": "1"},
    }
    assert len(said("docker-conflict", step)) == count


IN_DOCKER = {"plugins": [{"docker#v5.13.0": {"image": "a"}}], "env": {"LIMIT": "9"}}


@pytest.mark.parametrize(
    ("step", "count"),
    [
        ({"command": "LIMIT=9 ci/box.sh python demos/train/run.py"}, 1),
        ({"command": "LIMIT=9 ci/box.sh python -m demos.train.run"}, 1),
        ({"command": "LIMIT=9 ci/box.sh env LIMIT=1 python demos/train/run.py"}, 0),
        ({"command": "docker run image serve $$LIMIT", "env": {"LIMIT": "9"}}, 0),
        ({"command": "bash ci/bench.sh", **IN_DOCKER}, 1),
        ({"command": "python demos/train/run.py", **IN_DOCKER}, 1),
    ],
)
def test_any_tracked_file_in_a_container_may_miss_a_variable(repository, said, step, count):
    repository.write("ci/box.sh", 'docker run -v "$PWD:/src" -w /src app "$@"\n')
    repository.commit()
    assert len(said("docker-conflict", step)) == count


DOWNLOAD = "buildkite-agent artifact download"


@pytest.mark.parametrize(
    ("reader", "count"),
    [
        ({"command": f"{DOWNLOAD} dist/a.whl .; sleep 5", "artifact_paths": "logs/*"}, 1),
        ({"command": f"{DOWNLOAD} 'dist/**/*' . --build $$BUILDKITE_BUILD_ID"}, 1),
        ({"command": f"{DOWNLOAD} '*' . --step wheel"}, 1),
        ({"plugins": [{"artifacts#v1.9.0": {"download": [{"from": "dist/a.whl", "to": "a"}]}}]}, 1),
        ({"command": f"{DOWNLOAD} dist/a.whl . --step other"}, 0),
        ({"command": f"{DOWNLOAD} dist/a.whl . || true"}, 0),
    ],
)
def test_a_download_waits_for_the_step_that_it_takes_from(said, reader, count):
    writer = {"key": "wheel", "command": "build", "artifact_paths": "dist/*.whl"}
    assert len(said("missing-dependency", writer, reader)) == count


@pytest.mark.parametrize(
    ("gpus", "container", "pod", "count"),
    [
        (2, {}, {}, 1),
        (1, {}, {}, 0),
        (2, {}, {"hostIPC": True}, 0),
        (2, {"volumeMounts": [{"name": "s", "mountPath": "/dev/shm"}]},
         {"volumes": [{"name": "s", "emptyDir": {"medium": "Memory"}}]}, 0),
    ],
)  # fmt: skip
def test_a_pod_with_several_gpus_needs_shared_memory(said, gpus, container, pod, count):
    own = {"image": "a", "resources": {"limits": {"amd.com/gpu": gpus}}, **container}
    step = {"command": "a", "plugins": [{"kubernetes": {"podSpec": {"containers": [own], **pod}}}]}
    assert len(said("bad-pod", step, {**step, "command": "b"})) == count


@pytest.mark.parametrize(
    ("minutes", "rules", "count"),
    [
        (90, [{"exit_status": -1}], 1),
        (90, [{"exit_status": [255, "-1"], "signal_reason": "*"}], 1),
        (90, [{"exit_status": -1, "signal_reason": "none"}], 0),
        (90, [{"exit_status": "*"}], 0),
        (90, [{"signal_reason": "cancel", "exit_status": -1, "limit": 0}, {"exit_status": -1}], 0),
        (10, [{"exit_status": -1}], 0),
        (90, [{"signal_reason": "cancel", "limit": 0}, {"exit_status": -1}], 0),
    ],
)
def test_a_retry_for_a_lost_agent_must_not_repeat_long_timeouts(said, minutes, rules, count):
    step = {"command": "a", "timeout_in_minutes": minutes, "retry": {"automatic": rules}}
    assert len(said("hidden-retry", step, {**step, "command": "b"})) == count


@pytest.mark.parametrize(("text", "count"), [("serve()", 0), ("assert ok()", 1)])
def test_a_server_in_the_background_is_no_test(repository, said, text, count):
    repository.write("test.py", text)
    repository.commit()
    assert len(said("masked-failure", {"commands": ["python test.py &", "pytest"]})) == count


def test_advice_about_a_wait_fits_a_wait(said):
    def on_wait(**fields):
        wait = {"wait": None, "allow_dependency_failure": True, **fields}
        return said("no-effect", {"command": "a"}, wait, {"command": "b"})

    assert on_wait(continue_on_failure=True) == []
    assert on_wait()[0].endswith("or write continue_on_failure")


@pytest.mark.parametrize(
    ("name", "text", "is_template"),
    [
        ("a.yml", "steps:\n{% for n in all %}\n  - command: make {{ n }}\n{% endfor %}\n", True),
        ("a.yml", "steps:\n- key: a_{MODEL}\n  command: a\n- key: b_{MODEL}\n  command: b\n", True),
        ("a_template.yml", 'steps:\n- command: run {MODEL} "${{X}}"\n', True),
        ("a.yml", 'steps:\n- command: run {MODEL} "${{X}}"\n', False),
        ("a_template.yml", "steps:\n- command: run {MODEL}\n", False),
        ("a_template.yml", "steps:\n- comand: run ${MODEL} {{matrix}}\n", False),
    ],
)
def test_lint_leaves_another_tools_template_with_one_note(folder, name, text, is_template):
    folder.write(name, text)
    result = folder.run("lint", name, "--format=json")
    assert (result.json == []) == is_template
    assert result.stderr.count("is a template for another tool") == is_template

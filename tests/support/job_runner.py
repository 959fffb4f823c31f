"""A stand-in for an agent that runs one rendered step, in real shells.

It follows the documented behaviour of the agent, the docker plugin and the Kubernetes stack:
which shell gets the script, and which variables get through.
"""

import os
import re
import shlex
import subprocess

from pipegen.buildkite.interpolation import interpolate

UPLOAD_ENV = {"BUILDKITE_COMMIT": "0f3c9e1", "HOME": "/home/uploader"}


def uploaded(value, env=UPLOAD_ENV):
    """`value` after upload-time interpolation."""
    if isinstance(value, dict):
        return {uploaded(key, env): uploaded(item, env) for key, item in value.items()}
    if isinstance(value, list):
        return [uploaded(item, env) for item in value]
    return interpolate(value, env.get) if isinstance(value, str) else value


def run_step(step, checkout, *, env=None, agent_shell="bash", timeout=60):
    """Run `step` in `checkout`. `env` holds what Buildkite adds to the job, such as the shard."""
    step = uploaded(step)
    job_env = {**step.get("env", {}), **(env or {})}
    shell = [agent_shell, "-e", "-c"]
    script = "\n".join(step["commands"])
    for plugin in step.get("plugins", ()):
        [(name, config)] = plugin.items() if isinstance(plugin, dict) else [(plugin, None)]
        if name.startswith("docker#"):
            shell, job_env = _in_docker(config, job_env)
        elif name == "kubernetes":
            shell, job_env, script = _in_pod(config, job_env, script)
    # The `this_build` fixture sets Buildkite's variables, with which a script reaches that build.
    agents_env = {k: v for k, v in os.environ.items() if k == "PATH" or k.startswith("BUILDKITE_")}
    return subprocess.run(
        [*shell, script],
        cwd=checkout,
        env=agents_env | job_env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
    )


def _in_docker(config, job_env):
    inside = dict(job_env) if config.get("propagate-environment") else {}
    for entry in config.get("environment", ()):
        name, is_set, value = entry.partition("=")
        if is_set or name in job_env:
            inside[name] = value if is_set else job_env[name]
    return config.get("shell", ["/bin/sh", "-e", "-c"]), inside


def _in_pod(config, job_env, script):
    [container] = config["podSpecPatch"]["containers"]
    own = {entry["name"]: entry["value"] for entry in container.get("env", ()) if "value" in entry}
    # The script travels in a variable of the container, which Kubernetes expands.
    script = re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda m: own.get(m[1], m[0]) if m[0] != "$$" else "$", script
    )
    return shlex.split(own.get("BUILDKITE_SHELL", "/bin/sh -ec")), {**own, **job_env}, script

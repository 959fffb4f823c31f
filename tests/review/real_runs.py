"""Run each job on stdin, and print the tests that passed. A fork for each spares pytest's start."""

import contextlib
import gc
import json
import os
import shlex
import subprocess
import sys
import tempfile

import pytest

QUICK = "-qq -rp --assert=plain --tb=no --capture=no -p no:cacheprovider"


def run(folder, command, env):
    os.chdir(folder)
    os.environ.update({**env, "PYTEST_ADDOPTS": f"{QUICK} {env.get('PYTEST_ADDOPTS', '')}"})
    if command.startswith("pytest "):
        pytest.main(shlex.split(command)[1:])
    else:
        subprocess.run(["bash", "-c", command], check=False)
    sys.stdout.flush()


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONDONTWRITEBYTECODE="1")
    os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120
    with tempfile.TemporaryDirectory() as empty, contextlib.redirect_stdout(sys.stderr):
        pytest.main([*QUICK.split(), f"--rootdir={empty}", empty])  # loads all that a run needs
    gc.freeze()
    gc.disable()
    for job in json.load(sys.stdin):
        with tempfile.TemporaryFile("w+") as output:
            if not (child := os.fork()):
                os.dup2(output.fileno(), 1)
                try:
                    run(*job)
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
            output.seek(0)
            passed = [line.split()[1] for line in output if line.startswith("PASSED ")]
        print(json.dumps(passed), flush=True)

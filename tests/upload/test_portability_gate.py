"""The gate's step, with real ruff on a sample tree."""

import os
import re
import sysconfig

import pytest

from tests.support.job_runner import run_step

BANNED = {
    "empty_cache": "torch.accelerator.empty_cache",
    "synchronize": "torch.accelerator.synchronize",
    "device_count": "torch.accelerator.device_count",
    "current_device": "torch.accelerator.current_device_index",
    "set_device": "torch.accelerator.set_device_index",
    "device": "torch.accelerator.device_index",
    "memory_stats": "torch.accelerator.memory_stats",
    "memory_allocated": "torch.accelerator.memory_allocated",
    "max_memory_reserved": "torch.accelerator.max_memory_reserved",
    "reset_peak_memory_stats": "torch.accelerator.reset_peak_memory_stats",
    "mem_get_info": "torch.accelerator.get_memory_info",
    "manual_seed": "torch.manual_seed",
    "manual_seed_all": "torch.manual_seed",
}
CALL = "import torch\ntorch.cuda.synchronize()\n"
CONFIG = "platforms/portability.toml"


@pytest.fixture
def gate(folder, monkeypatch):
    """Runs the step on some files, and gives the message for each file that it rejects."""
    monkeypatch.setenv("PATH", f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}")
    folder.run("init", "--gate").ok()
    step = folder.steps()["amd-portability"]

    def run(files):
        for name, text in files.items():
            folder.write(name, text)
        done = run_step(step, folder.path, env={"RUFF_OUTPUT_FORMAT": "concise"})
        found = dict(re.findall(r"^(\S+):\d+:\d+: (.*)", done.stdout.decode(), re.MULTILINE))
        assert done.returncode == bool(found), done.stderr
        return found

    return run


def test_each_call_is_rejected_with_its_replacement(gate):
    found = gate({f"app/{name}.py": f"import torch\ntorch.cuda.{name}(0)\n" for name in BANNED})
    for name, replacement in BANNED.items():
        assert re.search(rf"Use {replacement}\b", found[f"app/{name}.py"])


def test_no_spelling_gets_past(gate):
    files = {
        "module_alias.py": "import torch as t\nt.cuda.empty_cache()\n",
        "package_alias.py": "import torch.cuda as gpu\ngpu.empty_cache()\n",
        "from_torch.py": "from torch import cuda\nwith cuda.device(0):\n    pass\n",
        "function_alias.py": "from torch.cuda import synchronize as sync\nsync()\n",
        "submodule.py": "import torch\ntorch.cuda.memory.empty_cache()\n",
        "two_lines.py": "import torch\n(torch.cuda\n .synchronize())\n",
        "noqa.py": "import torch\ntorch.cuda.synchronize()  # noqa\n",
        "app/not_platforms/x.py": CALL,
    }
    assert gate(files).keys() == files.keys()


def test_what_is_not_a_cuda_only_call_passes(gate):
    files = {
        "comment.py": "import torch\n# torch.cuda.synchronize()\n",
        "text.py": '"""torch.cuda.empty_cache()"""\nimport torch\nx = "torch.cuda.device(0)"\n',
        "portable.py": "import torch\ntorch.accelerator.synchronize()\ntorch.device('cpu')\n",
        "other_names.py": "import torch\ntorch.cuda.is_available()\ntorch.cuda.device_of(0)\n",
        "other_cuda.py": "from numba import cuda\ncuda.synchronize()\n",
        "new_syntax.py": "type Shape = tuple[int, ...]\n",
        "app/platforms/cuda/worker.py": CALL,
    }
    assert gate(files) == {}


def test_the_projects_own_ruff_settings_have_no_say(gate):
    assert gate({"ruff.toml": 'exclude = ["app"]\n', "app/x.py": CALL}).keys() == {"app/x.py"}


def test_listed_old_files_pass(folder, gate):
    folder.write(CONFIG, folder.read(CONFIG).replace('# "app/', '"app/'))
    files = {"app/workers/gpu_memory.py": CALL, "app/workers/new.py": CALL}
    assert gate(files).keys() == {"app/workers/new.py"}


def test_streams_and_events_are_optional(folder, gate):
    files = {f"{name}.py": f"import torch\ntorch.cuda.{name}()\n" for name in ("Stream", "Event")}
    assert gate(files) == {}
    folder.write(CONFIG, folder.read(CONFIG).replace('# "torch.', '"torch.'))
    assert gate(files).keys() == files.keys()

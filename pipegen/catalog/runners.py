"""Options of the bundled runners. The templates in `templates/runners/` read them."""

from typing import Annotated, Any, ClassVar

from pipegen.catalog.layered import Layered
from pipegen.catalog.model import (
    Converted,
    DataMap,
    Flag,
    Model,
    Text,
    TextMap,
    Texts,
    field,
    required,
)

BUNDLED_RUNNERS = ("shell", "docker", "kubernetes", "script")


def _in_any_case(name: Any) -> Any:
    return name.lower() if isinstance(name, str) and name.lower() in BUNDLED_RUNNERS else name


Runner = Annotated[Text, Converted(_in_any_case)]


class RunnerOptions(Layered):
    keeps_nulls: ClassVar[bool] = False


class Docker(RunnerOptions):
    plugin: Text = field("The plugin and its version.", "docker#v5.13.0")
    shell: Text = field("The shell in the image. It is run with `-e -c`.", "/bin/bash")
    shm_size: Text = field("The size of /dev/shm.", "8gb")
    volumes: Texts = field("Mounts, as `host:container[:options]`.", ())
    devices: Texts = field("Devices to pass in, as well as the vendor's.", ())
    environment: Texts = field("More variables: `NAME` forwards one, `NAME=value` sets one.", ())
    host_cards: Flag = field("Use the GPUs that the host gave this agent, not the first.", False)
    chown: Flag = field("Give the files in the checkout back to the agent's user.", False)
    options: DataMap = field("Any other option of the plugin, under its own name.", {})


class SecretReference(Model):
    name: Text = required("The Kubernetes secret.")
    key: Text = required("The entry in it.")


class Kubernetes(RunnerOptions):
    resource: Text | None = field("The GPU's resource name, in place of the vendor's.")
    agent_tags: TextMap = field("Agent tags that ask for the GPUs, in place of a resource.", {})
    cpu: Text | None = field("CPUs to request and limit, such as `${{ 10 * gpus }}`.")
    memory: Text | None = field("Memory to request and limit, such as `${{ 40 * gpus }}Gi`.")
    shm: Text | None = field("The size limit of /dev/shm. Without one it is unlimited.")
    shell: Text = field("The shell in the image. It is run with `-e -c`.", "/bin/bash")
    env: TextMap = field("Variables of the container.", {})
    secrets: dict[str, SecretReference] = field("Variables taken from Kubernetes secrets.", {})
    host_paths: TextMap = field("Folders of the node to mount, by their path in the container.", {})
    node_selector: TextMap = field("Labels that the node must have.", {})
    image_pull_secrets: Texts = field("Secrets for pulling the image.", ())
    container: DataMap = field("Anything else for the container, in Kubernetes' own words.", {})
    pod: DataMap = field("Anything else for the pod spec, in Kubernetes' own words.", {})
    options: DataMap = field("Any other option of the plugin, under its own name.", {})


class Wrapper(RunnerOptions):
    command: Text | None = field("The command that runs what the variable holds. Default: bash.")
    variable: Text = field("The variable that carries the job's commands.", "TEST_COMMANDS")
    errexit: Flag = field("Start the commands with `set -e`, so that any failure counts.", True)
    export_env: Flag = field("Export `env` first, for a wrapper that forwards no variables.", False)

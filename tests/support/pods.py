"""The pod that the agent stack builds from a rendered step, without its own containers."""

from tests.support.job_runner import uploaded


def pod_of(step):
    """For a step of the Kubernetes runner, which only patches the default container."""
    step = uploaded(step)
    [config] = [plugin["kubernetes"] for plugin in step["plugins"] if "kubernetes" in plugin]
    patch = config["podSpecPatch"]
    containers = [
        {"image": step["image"], **container}
        if container.get("name") == "container-0"
        else container
        for container in patch["containers"]
    ]
    volumes = [{"name": "workspace", "emptyDir": {}}, *patch["volumes"]]
    return {**patch, "containers": containers, "volumes": volumes}, config.get("metadata")

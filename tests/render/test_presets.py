"""A fleet of 26 presets, as a project like vLLM-Omni has, in 7 hardware entries."""

import pytest

CUDA = """
x-pod: &pod
  runner: kubernetes
  gpu_counts: [1, 2, 3, 4]
  image: registry.example/app:$BUILDKITE_COMMIT
hardware:
  l4:
    <<: *pod
    queue: l4-k8s
    retry: {automatic: [{exit_status: -1, limit: 1}, {signal_reason: agent_stop, limit: 1}]}
    kubernetes:
      cpu: ${{ 10 * gpus }}
      memory: ${{ 40 * gpus }}Gi
      shm: ${{ 24 * gpus }}Gi
      node_selector: {pool: l4x4}
      env: {HF_HOME: /fsx/cache}
      secrets: {HF_TOKEN: {name: hf, key: token}}
      pod: {priorityClassName: ci, serviceAccountName: ci, tolerations: [{operator: Exists}]}
      options: {metadata: {annotations: {safe-to-evict: "false"}}}
  h100:
    <<: *pod
    queue: h100-pool
    kubernetes: {host_paths: {/root/.cache: /mnt/cache}}
  b200:
    <<: *pod
    queue: b200-k8s
    kubernetes:
      image_pull_secrets: [pull]
      container:
        securityContext: {capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}}
        volumeMounts: [{name: raid, mountPath: /raid}]
      pod: {hostNetwork: true, volumes: [{name: raid, hostPath: {path: /raid}}]}
"""
NPU = """
x-pod: &pod
  runner: kubernetes
  queue: ascend-${{ hardware }}
  image: registry.example/npu:${BUILDKITE_COMMIT}${{ '' if hardware == 'a2b3' else '-' ~ hardware }}
  kubernetes: {image_pull_secrets: [swr]}
hardware:
  a2b3: {<<: *pod, gpu_counts: [1, 4, 8]}
  a3: {<<: *pod, gpu_counts: [2, 4, 8, 16]}
  a5: {<<: *pod, gpu_counts: [2, 4, 8, 16]}
  310p: {<<: *pod, gpu_counts: [1, 2, 4]}
"""
COUNTS = {
    "cuda": {"l4": [1, 2, 3, 4], "h100": [1, 2, 3, 4], "b200": [1, 2, 3, 4]},
    "npu": {"a2b3": [1, 4, 8], "a3": [2, 4, 8, 16], "a5": [2, 4, 8, 16], "310p": [1, 2, 4]},
}


@pytest.fixture
def presets(project):
    project.write("platforms/cuda.yml", CUDA)
    project.write("platforms/npu.yml", NPU)
    jobs = [
        f"  {name}_{count}: {{commands: x, platforms: {platform}, hardware: {name}, gpus: {count}}}"
        for platform, fleet in COUNTS.items()
        for name, counts in fleet.items()
        for count in counts
    ]
    project.jobs("\n".join(["jobs:", *jobs]))
    steps = project.render("cuda")["steps"] + project.render("npu")["steps"]
    assert len(steps) == 26
    return {step["label"]: step for step in steps}


def pod(step):
    return step["plugins"][0]["kubernetes"]["podSpecPatch"]


def test_cuda(presets):
    for count in COUNTS["cuda"]["l4"]:
        l4, h100, b200 = (pod(presets[f"{name}_{count}"]) for name in COUNTS["cuda"])
        wanted = {"nvidia.com/gpu": count, "cpu": str(10 * count), "memory": f"{40 * count}Gi"}
        assert l4["containers"][0]["resources"] == {"limits": wanted, "requests": wanted}
        assert l4["volumes"][0]["emptyDir"] == {"medium": "Memory", "sizeLimit": f"{24 * count}Gi"}
        secret = {"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": {"name": "hf", "key": "token"}}}
        assert secret in l4["containers"][0]["env"]
        assert (l4["nodeSelector"], l4["priorityClassName"]) == ({"pool": "l4x4"}, "ci")

        assert h100["containers"][0]["resources"] == {"limits": {"nvidia.com/gpu": count}}
        assert [volume.get("hostPath", {}).get("path") for volume in h100["volumes"]] == [
            None,
            "/mnt/cache",
        ]

        mounts = [mount["mountPath"] for mount in b200["containers"][0]["volumeMounts"]]
        assert mounts == ["/dev/shm", "/raid"]
        assert [volume["name"] for volume in b200["volumes"]] == ["shm", "raid"]
        assert b200["hostNetwork"] is True
    assert presets["l4_1"]["plugins"][0]["kubernetes"]["metadata"]["annotations"]


def test_npu(presets):
    for name, counts in COUNTS["npu"].items():
        for count in counts:
            step = presets[f"{name}_{count}"]
            assert step["agents"] == {"queue": f"ascend-{name}", "resource_class": f"npu-{count}"}
            assert step["image"].endswith("COMMIT}" if name == "a2b3" else f"COMMIT}}-{name}")
            assert pod(step)["imagePullSecrets"] == [{"name": "swr"}]
            assert "resources" not in pod(step)["containers"][0]

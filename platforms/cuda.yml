vars: {marker: cuda}

defaults:
  hardware: l4
  artifact_paths: ["results/**/*"]
  device_probe: nvidia-smi --list-gpus | grep -c '^GPU'

hardware:
  any-card: # what both machines share
    gpu_counts: [1, 2, 4]
    image: registry.example/omni-cuda:${BUILDKITE_COMMIT}
    env: {HF_HOME: /cache/huggingface}
    retry:
      automatic:
        - {exit_status: -1, signal_reason: none, limit: 1}
        - {signal_reason: agent_stop, limit: 1}
  l4:
    extends: any-card
    queue: cuda-l4-${{ gpus }}
    runner: docker
    docker:
      shm_size: ${{ 8 * gpus }}gb
      volumes: ["/mnt/huggingface:/cache/huggingface"]
      environment: [HF_TOKEN]
  h100:
    extends: any-card
    queue: cuda-h100
    runner: kubernetes
    kubernetes:
      cpu: ${{ 12 * gpus }}
      memory: ${{ 96 * gpus }}Gi
      shm: ${{ 24 * gpus }}Gi
      node_selector: {accelerator: h100}
      host_paths: {/cache/huggingface: /mnt/huggingface}
      secrets:
        HF_TOKEN: {name: huggingface, key: token}

setup:
  portability:
    label: Portability gate
    queue: cpu
    timeout_in_minutes: 5
    commands: [sh platforms/portability.sh]
  image:
    label: ":docker: Build the CUDA image"
    queue: cpu
    timeout_in_minutes: 45
    commands: [./ci/build-image.sh cuda "$BUILDKITE_COMMIT"]

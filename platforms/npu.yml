vars: {marker: npu}

defaults:
  hardware: a2
  artifact_paths: ["results/**/*"]
  device_probe: ls /dev | grep -c '^davinci[0-9]'

hardware:
  a2:
    gpu_counts: [1, 2, 4, 8]
    queue: ascend-a2
    runner: kubernetes # asks for its cards with the agent tag resource_class=npu-N
    image: registry.example/omni-ascend:${BUILDKITE_COMMIT}
    kubernetes:
      image_pull_secrets: [registry]

setup:
  portability:
    label: Portability gate
    queue: arm64-cpu
    timeout_in_minutes: 5
    commands: [sh platforms/portability.sh]
  image:
    label: ":docker: Build the Ascend image"
    queue: arm64-cpu
    timeout_in_minutes: 60
    commands: [./ci/build-image.sh ascend "$BUILDKITE_COMMIT"]

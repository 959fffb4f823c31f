vars: {marker: rocm}

defaults:
  hardware: mi300
  artifact_paths: ["results/**/*"]
  device_probe: rocminfo | grep -c 'Device Type:.*GPU'
  env: {EXPECTED_GPU_COUNT: "${{ gpus }}"}

hardware:
  mi300:
    gpu_counts: [1, 2, 4, 8]
    queue: amd-mi300-${{ gpus }}
    runner: script
    wrapper: {command: bash ci/run-rocm-test.sh}
    env: {TEST_IMAGE: "registry.example/omni-rocm:${BUILDKITE_COMMIT}"}
    retry:
      automatic: [{exit_status: -1, signal_reason: none, limit: 1}]

setup:
  image:
    label: ":docker: Build the ROCm image"
    queue: amd-cpu
    timeout_in_minutes: 60
    commands:
      - sh platforms/portability.sh # the gate needs no step of its own
      - ./ci/build-image.sh rocm "$BUILDKITE_COMMIT"

vars: {marker: xpu}

defaults:
  hardware: b60
  artifact_paths: ["results/**/*"]
  device_probe: sycl-ls | grep -c 'level_zero:gpu'

hardware:
  b60:
    gpu_counts: [1, 2]
    queue: intel-b60-${{ gpus }}
    runner: shell # these machines have the toolkit installed
    env: {ZE_FLAT_DEVICE_HIERARCHY: FLAT}

setup:
  portability:
    label: Portability gate
    queue: cpu
    timeout_in_minutes: 5
    commands: [sh platforms/portability.sh]

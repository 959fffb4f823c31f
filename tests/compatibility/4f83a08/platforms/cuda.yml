defaults: {hardware: h100, timeout_in_minutes: 30, device_probe: nvidia-smi -L | wc -l}
hardware:
  h100:
    gpu_counts: [1, 2]
    queue: cluster
    runner: kubernetes
    image: ${{ vars.image }}
    kubernetes: {cpu: "${{ 8 * gpus }}"}

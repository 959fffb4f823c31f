defaults: {hardware: h100, timeout_in_minutes: 20}
hardware:
  h100:
    gpu_counts: [1, 2]
    queue: cluster
    runner: kubernetes
    image: ${{ vars.image }}
    kubernetes:
      cpu: ${{ 10 * gpus }}
      secrets: {HF_TOKEN: {name: hub, key: token}}
      host_paths: {/cache: /mnt/cache}
  host: {gpu_counts: [0], queue: cpu}

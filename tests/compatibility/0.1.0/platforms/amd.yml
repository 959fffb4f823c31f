defaults: {hardware: mi300, timeout_in_minutes: 30}
hardware:
  mi300:
    gpu_counts: [1, 2, 4]
    queue: amd-${{ gpus }}
    runner: docker
    image: ${{ vars.image }}
    docker: {volumes: ["/cache:/cache"]}
  host:
    queue: amd-host
    runner: script
    wrapper: {command: bash ci/run.sh}
setup:
  image: {queue: cpu, timeout_in_minutes: 60, commands: [make image]}

# yaml-language-server: $schema=schema/platform.json
defaults:
  hardware: a2

hardware:
  a2:
    gpu_counts: [1, 2, 4, 8]
    queue: ascend-a2-${{ gpus }} # put your own queue here
    # Jobs run in the agent's shell. To run them in a container:
    # runner: docker # or kubernetes
    # image: registry.example/app-npu:${BUILDKITE_COMMIT}

# yaml-language-server: $schema=schema/platform.json
defaults:
  hardware: l4

hardware:
  l4:
    gpu_counts: [1, 2, 4, 8]
    queue: gpu-l4-${{ gpus }} # put your own queue here
    # Jobs run in the agent's shell. To run them in a container:
    # runner: docker # or kubernetes
    # image: registry.example/app-cuda:${BUILDKITE_COMMIT}

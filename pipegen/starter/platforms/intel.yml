# yaml-language-server: $schema=schema/platform.json
defaults:
  hardware: b60

hardware:
  b60:
    gpu_counts: [1, 2, 4, 8]
    queue: intel-b60-${{ gpus }} # put your own queue here
    # Jobs run in the agent's shell. To run them in a container:
    # runner: docker # or kubernetes
    # image: registry.example/app-intel:${BUILDKITE_COMMIT}

# yaml-language-server: $schema=schema/platform.json
defaults:
  hardware: mi300

hardware:
  mi300:
    gpu_counts: [1, 2, 4, 8]
    queue: amd-mi300-${{ gpus }} # put your own queue here
    # Jobs run in the agent's shell. To run them in a container:
    # runner: docker # or kubernetes
    # image: registry.example/app-amd:${BUILDKITE_COMMIT}

# yaml-language-server: $schema=schema/platform.json
# One file per platform, named after it. Copy this one to add another.
vars: {marker: cuda}

defaults:
  hardware: l4

hardware:
  l4:
    gpu_counts: [1, 2, 4]
    queue: gpu-l4-${{ gpus }} # put your own queue here
    runner: docker # or shell, kubernetes, script
    image: registry.example/app:${BUILDKITE_COMMIT}
    docker:
      host_cards: true # use the cards that the host gave this agent
      chown: true # leave no root-owned files in the checkout

# Runs once, before the jobs.
setup:
  image:
    label: Build image
    queue: cpu
    timeout_in_minutes: 30
    commands:
      - docker build --tag "registry.example/app:$BUILDKITE_COMMIT" .
      - docker push "registry.example/app:$BUILDKITE_COMMIT"

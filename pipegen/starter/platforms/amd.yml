# yaml-language-server: $schema=schema/platform.json
vars: {marker: rocm}

defaults:
  hardware: mi300

hardware:
  mi300:
    gpu_counts: [1, 2, 4, 8]
    queue: amd-mi300-${{ gpus }} # with no runner, commands run in the agent's shell

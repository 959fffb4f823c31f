defaults:
  group: Diffusion
  sources: [diffusion]
  levels: [ready, merge]
  timeout_in_minutes: 25

bases: # any file's jobs can extend these
  long-at-night:
    levels:
      ready:
      merge:
      nightly: {timeout_in_minutes: 90}

jobs:
  text-to-image:
    label: Text to image
    extends: long-at-night
    commands: ["${{ vars.pytest }} tests/diffusion/text_to_image"]

  image-edit:
    label: Image editing
    extends: long-at-night
    commands: ["${{ vars.pytest }} tests/diffusion/image_edit"]
    platforms: [cuda, amd, npu]

  text-to-video:
    label: Text to video
    timeout_in_minutes: 35
    commands: ["${{ vars.pytest }} tests/diffusion/text_to_video"]
    levels:
      ready:
      merge: {gpus: 2}
      nightly: {gpus: 4, timeout_in_minutes: 180}
    platforms:
      cuda: {hardware: h100}
      amd:
      intel: {unsupported: the model does not fit in 24 GB}
      npu: {levels: [nightly]}

  lora:
    label: Diffusion LoRA
    gpus: 2
    commands: ["${{ vars.pytest }} tests/diffusion/lora"]
    platforms:
      cuda:
      amd:
        timeout_in_minutes: 30
        levels:
          ready: {soft_fail: true}
          merge:
      intel:
      npu: {unsupported: no LoRA kernels}

  batching:
    label: Diffusion batching
    levels: [ready]
    commands: ["${{ vars.pytest }} tests/diffusion/batching"]

  step-cache:
    label: Step cache
    levels: [ready]
    commands: ["${{ vars.pytest }} tests/diffusion/cache"]

  offloading:
    label: CPU offloading
    commands: ["${{ vars.pytest }} tests/diffusion/offloading"]
    platforms: [cuda, amd, intel]

  sequence-parallel:
    label: Sequence parallelism
    commands: ["${{ vars.pytest }} tests/diffusion/sequence_parallel"]
    levels:
      ready: {gpus: 2}
      merge: {gpus: 4}
    platforms:
      cuda:
      amd:
      intel: {levels: [ready]}
      npu:

  quantization:
    label: FP8 quantization
    levels: [merge, nightly]
    timeout_in_minutes: 60
    commands: ["${{ vars.pytest }} tests/diffusion/quantization"]
    expect: {junit: results/quantization.xml} # these tests skip themselves on a card without FP8
    platforms:
      cuda: {hardware: h100}
      amd: {soft_fail: true}
      intel: {unsupported: no FP8 kernels}
      npu: {unsupported: no FP8 kernels}

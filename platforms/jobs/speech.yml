defaults:
  group: Speech
  sources: [speech]
  levels: [ready, merge]
  timeout_in_minutes: 20

jobs:
  text-to-speech:
    label: Text to speech
    extends: long-at-night
    commands: ["${{ vars.pytest }} tests/speech/synthesis"]

  voice-cloning:
    label: Voice cloning
    commands: ["${{ vars.pytest }} tests/speech/cloning"]
    platforms:
      cuda:
      amd:
      npu: {soft_fail: true}

  transcription:
    label: Transcription
    commands: ["${{ vars.pytest }} tests/speech/transcription"]

  vocoder:
    label: Vocoder
    levels: [ready]
    commands: ["${{ vars.pytest }} tests/speech/vocoder"]

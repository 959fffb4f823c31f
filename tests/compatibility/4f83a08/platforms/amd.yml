defaults:
  hardware: mi300
  timeout_in_minutes: 30
  device_probe: rocminfo | grep -c 'Device Type:.*GPU'
hardware:
  mi300:
    gpu_counts: [1, 2, 4]
    queue: mi300-${{ gpus }}
    runner: docker
    image: ${{ vars.image }}
  mi325: {extends: mi300, queue: "mi325-${{ gpus }}"}
setup:
  image: {queue: cpu, timeout_in_minutes: 60, commands: [echo build the image]}

# k3s. It finds NVIDIA's container toolkit but does not make it the default runtime, so pods get mounts.
driver:
  install: true

agent:
  libraries: mounts

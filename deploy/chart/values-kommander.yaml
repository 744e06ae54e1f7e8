# Kommander. Its GPU services select nodes by this label, which then needs no operator to set it.
driver:
  install: true

policy:
  pools:
    - name: default
      labels:
        konvoy.mesosphere.com/gpu-provider: NVIDIA

image:
  # Where you pushed the image that `make image` builds.
  repository: gpusteward
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For a private registry, as in a pod: [{name: my-secret}]
imagePullSecrets: []

agent:
  # Where on the host the driver is. auto tries /run/nvidia/driver, /home/kubernetes/bin/nvidia and /.
  driverRoot: auto
  # The kubelet's --root-dir.
  kubeletDir: /var/lib/kubelet
  stateDir: /var/lib/gpusteward

  # How pods get libcuda: toolkit (NVIDIA's container toolkit), mounts (under /usr/local/nvidia), or
  # auto (toolkit where it is installed).
  libraries: auto
  # Write a new GPU count to the Node at once. The kubelet alone takes up to 10 s.
  publishCount: true
  # Keep GPUs initialised, so that neither probes nor pods wait seconds for a cold one.
  persistenceMode: true
  # How long another device plugin must have been gone before gpusteward replaces it.
  takeoverAfter: 5m
  # GPUs of other vendors to offer through their /dev/dri nodes, by PCI vendor: {"1002": amd.com/gpu}
  drm: {}

  # Between rescans of the PCI bus, for a fabric that gives no hot-plug signal. 0s for none.
  busRescanInterval: 0s
  # How long a GPU must stay lost before its pods are evicted. A reset looks the same for a moment.
  evictLostAfter: 30s

  # Between scans for changes that sent no uevent.
  scanInterval: 10s
  # Between probes of a healthy GPU.
  probeInterval: 1m
  # How long the driver may take to answer before the GPU is Unhealthy.
  probeTimeout: 30s
  verbose: false

  priorityClassName: system-node-critical
  # It runs on nodes without a GPU too, since one may be plugged in.
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  tolerations:
    - operator: Exists
  # No memory limit: the probe loads NVIDIA's library, and would be killed with the agent.
  resources:
    requests:
      cpu: 10m
      memory: 32Mi
  podLabels: {}
  podAnnotations: {}

controller:
  # One leads, and another takes over within 15 s.
  replicas: 1
  # Evict the pods of a GPU that has been lost for agent.evictLostAfter.
  evictLost: true
  # Even those with an emptyDir on disk, which may hold their last checkpoint.
  evictLostEmptydirData: false

  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  # Some clusters have no other nodes than those with GPUs.
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
  resources:
    requests:
      cpu: 10m
      memory: 32Mi
  podLabels: {}
  podAnnotations: {}

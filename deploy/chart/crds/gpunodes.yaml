apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpunodes.gpusteward.io
  labels:
    app.kubernetes.io/name: gpusteward
spec:
  group: gpusteward.io
  scope: Cluster
  names:
    kind: GPUNode
    listKind: GPUNodeList
    singular: gpunode
    plural: gpunodes
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: GPUs, type: integer, jsonPath: .status.present}
        - {name: Ready, type: integer, jsonPath: .status.ready}
        - {name: Driver, type: string, jsonPath: .status.driver.version}
        - {name: Plugin, type: string, jsonPath: .status.devicePlugin.state}
        - {name: Agent, type: string, jsonPath: .status.agentVersion, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The GPUs of the Node with the same name. That node's agent creates it, and it is deleted with
            the Node.
          type: object
          properties:
            spec:
              description: What is asked of the node's GPUs. It has no fields.
              type: object
            status:
              description: What the agent sees. It is written only when that changes.
              type: object
              properties:
                agentVersion:
                  description: The version of gpusteward that wrote this.
                  type: string
                present:
                  description: How many GPUs are on the PCI bus.
                  type: integer
                ready:
                  description: How many of them are Ready.
                  type: integer
                driver:
                  description: The NVIDIA driver, as far as there is one.
                  type: object
                  properties:
                    version:
                      description: The version of the loaded kernel module.
                      type: string
                    libraryVersion:
                      description: The version of the installed libraries.
                      type: string
                    root:
                      description: Where on the host the libraries are installed.
                      type: string
                    libraries:
                      description: >-
                        How pods get the libraries: Toolkit (from NVIDIA's container toolkit) or Mounts
                        (under /usr/local/nvidia).
                      type: string
                devicePlugin:
                  description: How the agent stands with the kubelet.
                  type: object
                  properties:
                    state:
                      description: >-
                        Serving, Idle (it has never had a GPU to offer), WaitingForKubelet, StandingBack
                        (from another device plugin) or Stopped.
                      type: string
                    message:
                      description: The cause and the next step, if anything is amiss.
                      type: string
                gpus:
                  description: The GPUs on the bus and those lately lost, in order of address.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [id, address, phase]
                    properties:
                      id:
                        description: The GPU's UUID, or its PCI address until that is known.
                        type: string
                      address:
                        description: Its PCI address, such as 0000:3b:00.0. Addresses get reused.
                        type: string
                      pciID:
                        description: Its vendor and device ID, such as 10de:1b30.
                        type: string
                      model:
                        description: Its name according to the driver; empty until that is known.
                        type: string
                      phase:
                        description: NoDriver, Starting, Ready, Unhealthy or Lost. More may be added.
                        type: string
                      reason:
                        description: Why it is not Ready, in one word for scripts; empty if it is.
                        type: string
                      message:
                        description: The cause and the next step, for people; empty if it is Ready.
                        type: string
                      since:
                        description: When it entered this phase.
                        type: string
                        format: date-time
                      minor:
                        description: The N of its /dev/nvidiaN. Minors get reused.
                        type: integer
                      numaNode:
                        description: Its NUMA node, if it has one.
                        type: integer
                      memoryMiB:
                        description: Its memory.
                        type: integer
                      persistenceMode:
                        description: Whether the driver keeps it initialised while idle.
                        type: boolean
                      pods:
                        description: The pods that the kubelet has given it to, through any container.
                        type: array
                        x-kubernetes-list-type: atomic
                        items:
                          type: object
                          properties:
                            namespace:
                              type: string
                            name:
                              type: string
                            uid:
                              description: As the kubelet knows it; for a static pod, not that of its mirror.
                              type: string

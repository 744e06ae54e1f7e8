apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpupolicies.gpusteward.io
  labels:
    app.kubernetes.io/name: gpusteward
spec:
  group: gpusteward.io
  scope: Cluster
  names:
    kind: GPUPolicy
    listKind: GPUPolicyList
    singular: gpupolicy
    plural: gpupolicies
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Enabled, type: boolean, jsonPath: .spec.enabled}
        - {name: Nodes, type: integer, jsonPath: .status.gpuNodes}
        - {name: Ready, type: integer, jsonPath: .status.ready}
        - {name: Gated, type: integer, jsonPath: .status.gated}
        - {name: Failing, type: integer, jsonPath: .status.failing}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Which nodes get which driver and labels, and how new ones are gated. There is one, named default.
            Whoever may edit it can run anything as root on the GPU nodes.
          type: object
          x-kubernetes-validations:
            - rule: self.metadata.name == 'default'
              message: the one GPUPolicy must be named default
          properties:
            spec:
              type: object
              default: {}
              properties:
                enabled:
                  description: If false, no driver is installed, and no node is gated or labelled.
                  type: boolean
                  default: true
                startupTimeout:
                  description: After this long without GPUs, a node gets the condition GPUStartupFailed.
                  type: string
                  default: 10m
                  pattern: &duration ^([0-9]{1,4}(s|m|h)){1,3}$
                gate:
                  description: The start-up taint, which makes the autoscaler wait for a new node's GPUs.
                  type: object
                  default: {}
                  properties:
                    enabled:
                      description: If false, no node gets the taint, and any that has it loses it.
                      type: boolean
                      default: true
                    key:
                      description: Before version 1.29, the cluster autoscaler needs the prefix ignore-taint instead.
                      type: string
                      default: startup-taint.cluster-autoscaler.kubernetes.io/gpusteward
                      maxLength: 317
                      pattern: &key ^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$
                    effect:
                      description: NoSchedule also keeps off any driver installer that does not tolerate it.
                      type: string
                      default: PreferNoSchedule
                      enum: [PreferNoSchedule, NoSchedule]
                    acceleratorLabel:
                      description: The label by which your provider's autoscaler knows a GPU node.
                      type: string
                      default: cluster-api/accelerator
                      maxLength: 317
                      pattern: *key
                pools:
                  description: A node is in the first pool that takes it.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations:
                      - rule: "!has(self.driver) || !has(self.driver.template) || has(self.osImage)"
                        message: a pool with driver.template needs osImage, which keeps that installer off other systems
                    properties:
                      name:
                        type: string
                        pattern: ^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$
                      nodeSelector:
                        description: The labels that a node must have. Without any, the pool takes every node.
                        type: object
                        maxProperties: 32
                        additionalProperties: &value
                          type: string
                          pattern: ^([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?$
                      osImage:
                        description: How a node's OS-IMAGE in `kubectl get nodes -o wide` must begin.
                        type: string
                        minLength: 1
                        maxLength: 128
                      accelerator:
                        <<: *value
                        description: >-
                          The value of gate.acceleratorLabel for the pool's new nodes, such as nvidia-t4. On
                          OpenShift it must be the type in the autoscaler's GPU limits.
                      labels:
                        description: Kept on each node for as long as its driver works.
                        type: object
                        maxProperties: 32
                        additionalProperties: *value
                      driver:
                        description: With {}, gpusteward chooses everything. Without it, no driver is installed.
                        type: object
                        properties:
                          version:
                            description: Such as "580.178.04"; for a precompiled image, the branch is enough. Not for COS.
                            type: string
                            pattern: ^[1-9][0-9]{2,3}([.][0-9]{1,4}){0,2}$
                          cosVersion:
                            description: "For GKE's Container-Optimized OS: default, latest, or a version that it has."
                            type: string
                            pattern: ^(default|latest|[1-9][0-9]{2,3}([.][0-9]{1,4}){1,2})$
                          moduleType:
                            description: Which kernel modules the driver container loads. auto goes by the node's GPUs.
                            type: string
                            enum: [auto, open, proprietary]
                          precompiled:
                            description: Use the driver container that was built for the node's kernel.
                            type: boolean
                          registry:
                            description: What comes before /driver in the container's name. NVIDIA's by default.
                            type: string
                            maxLength: 200
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9._-]+)*/?$
                          imagePullSecrets:
                            description: In gpusteward's namespace.
                            type: array
                            maxItems: 16
                            items:
                              type: object
                              required: [name]
                              properties:
                                name:
                                  type: string
                          env:
                            description: Further variables for a ready-made installer, as in a container, such as HTTPS_PROXY.
                            type: array
                            maxItems: 64
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          force:
                            description: >-
                              Install even where the platform should supply a driver, or the host has a driver's
                              libraries. Never where a driver is loaded.
                            type: boolean
                          template:
                            description: >-
                              A pod template, to run in place of a ready-made installer. {{version}}, {{kernel}} and
                              {{moduleType}} are filled in.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
            status:
              description: Written by the controller. Each node's own state is in its GPUNode.
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that every node has been held against.
                  type: integer
                gpuNodes:
                  description: How many nodes have a GPU on the bus.
                  type: integer
                ready:
                  description: How many have one that is allocatable.
                  type: integer
                gated:
                  description: How many have the start-up taint.
                  type: integer
                markedLate:
                  description: How many of today's nodes got it only after they were Ready.
                  type: integer
                failing:
                  description: How many have no installer that fits, one that fails, or GPUStartupFailed.
                  type: integer

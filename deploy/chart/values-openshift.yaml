# OpenShift. There is no ready-made installer for CoreOS: keep the GPU Operator's driver, or give a pool with
# osImage "Red Hat Enterprise Linux CoreOS" a driver.template.
#
# Label the nodes of each GPU MachineSet, and give each kind a pool such as:
#   policy:
#     pools:
#       - name: t4
#         nodeSelector: {node.kubernetes.io/instance-type: g4dn.xlarge}
#         accelerator: nvidia-t4    # the type in the ClusterAutoscaler's resourceLimits.gpus
platform:
  openshift: true

agent:
  # SELinux lets only this type at the kubelet's sockets and the host's devices.
  seLinuxOptions:
    type: spc_t

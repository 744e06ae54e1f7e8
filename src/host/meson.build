host_deps = [model, cc.find_library('dl', required: false)]
host = declare_dependency(
  link_with: static_library(
    'host',
    'hints.c',
    'holders.c',
    'links.c',
    'pci.c',
    'processes.c',
    'survey.c',
    'uevent.c',
    'nvidia/driver.c',
    'nvidia/libraries.c',
    'nvidia/modprobe.c',
    'nvidia/nodes.c',
    'nvidia/nvml.c',
    'nvidia/probe.c',
    'nvidia/procfs.c',
    dependencies: host_deps,
  ),
  dependencies: host_deps,
)

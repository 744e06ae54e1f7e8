cli = declare_dependency(
  link_with: static_library('cli', 'gputable.c', 'inspect.c', 'output.c', 'status.c', 'table.c', dependencies: [host, kube]),
  dependencies: [host, kube],
)

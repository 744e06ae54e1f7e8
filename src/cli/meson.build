cli = declare_dependency(
  link_with: static_library(
    'cli',
    'attach.c',
    'cordon.c',
    'detach.c',
    'gputable.c',
    'inspect.c',
    'output.c',
    'preflight.c',
    'selection.c',
    'session.c',
    'status.c',
    'table.c',
    dependencies: [host, kube],
  ),
  dependencies: [host, kube],
)

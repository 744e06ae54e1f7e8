controller = declare_dependency(
  link_with: static_library('controller', 'command.c', 'controller.c', 'drain.c', 'guard.c', 'task.c', dependencies: kube),
  dependencies: kube,
)

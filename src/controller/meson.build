controller = declare_dependency(
  link_with: static_library(
    'controller',
    'alarm.c',
    'cluster.c',
    'command.c',
    'controller.c',
    'drain.c',
    'driver.c',
    'fleet.c',
    'gate.c',
    'guard.c',
    'installer.c',
    'task.c',
    dependencies: kube,
  ),
  dependencies: kube,
)

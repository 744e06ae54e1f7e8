metrics = declare_dependency(
  link_with: static_library('metrics', 'counters.c', 'exposition.c', 'server.c', dependencies: model),
  dependencies: model,
)

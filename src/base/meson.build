base_deps = [libevent, jansson, dependency('yaml-0.1')]
base = declare_dependency(
  link_with: static_library(
    'base',
    'alloc.c',
    'child.c',
    'clock.c',
    'error.c',
    'file.c',
    'json.c',
    'log.c',
    'text.c',
    'timer.c',
    include_directories: src_include,
    dependencies: base_deps,
  ),
  include_directories: src_include,
  dependencies: base_deps,
)

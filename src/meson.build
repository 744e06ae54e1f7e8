# Each folder is a library that may use only those before it.
libevent = dependency('libevent_core', version: '>= 2.1')
jansson = dependency('jansson', version: '>= 2.11')
src_include = include_directories('.')

subdir('base')
subdir('model')
subdir('host')
subdir('grpc')
subdir('kubelet')
subdir('kube')
subdir('agent')
subdir('controller')
subdir('cli')

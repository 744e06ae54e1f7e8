messages = custom_target(
  'messages',
  input: 'messages.proto',
  output: ['messages.pb-c.c', 'messages.pb-c.h'],
  command: [find_program('protoc-c', 'protoc'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

kubelet = declare_dependency(
  link_with: static_library(
    'kubelet',
    messages,
    'checkpoint.c',
    'directory.c',
    'plugin.c',
    'podresources.c',
    dependencies: [grpc, model],
  ),
  sources: messages[1],
  dependencies: [grpc, model],
)

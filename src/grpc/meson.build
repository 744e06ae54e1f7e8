grpc_deps = [base, dependency('libnghttp2'), dependency('libprotobuf-c')]
grpc = declare_dependency(
  link_with: static_library('grpc', 'client.c', 'framing.c', 'server.c', 'transport.c', dependencies: grpc_deps),
  dependencies: grpc_deps,
)

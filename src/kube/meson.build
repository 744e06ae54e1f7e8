kube_deps = [base, dependency('libcurl', version: '>= 7.76')]
kube = declare_dependency(
  link_with: static_library(
    'kube',
    'client.c',
    'config.c',
    'credentials.c',
    'explain.c',
    'http.c',
    'kubeconfig.c',
    'plugin.c',
    'pool.c',
    'proxy.c',
    'route.c',
    'secret.c',
    'settings.c',
    'splitter.c',
    'url.c',
    'watch.c',
    dependencies: kube_deps,
  ),
  dependencies: kube_deps,
)

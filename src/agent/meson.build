agent = declare_dependency(
  link_with: static_library(
    'agent',
    'agent.c',
    'command.c',
    'discovery.c',
    'events.c',
    'ledger.c',
    'offering.c',
    'prober.c',
    'registration.c',
    'reporter.c',
    'state.c',
    'store.c',
    dependencies: [host, kubelet, kube],
  ),
  dependencies: [host, kubelet, kube],
)

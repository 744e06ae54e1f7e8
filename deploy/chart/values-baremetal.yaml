# Your own machines. A node with a driver from its host's packages keeps it; the others get a driver container.
driver:
  install: true

agent:
  # For a PCIe fabric that gives no hot-plug signal, try 30s.
  busRescanInterval: 0s

"""gpusteward in the lab: what the demo, the lab's shell, the end-to-end tests and the benchmark share."""

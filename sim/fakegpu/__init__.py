"""Simulated NVIDIA GPUs: a small "kernel" for each lab node, and the client that works it."""

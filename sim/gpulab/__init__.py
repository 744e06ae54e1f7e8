"""A real Kubernetes cluster with simulated GPUs, for programs run under `sim/lab run`. See docs/lab.md."""

from fakegpu.client import Gpus
from fakegpu.model import DEFAULT_DRIVER_VERSION, Gpu, SimError
from gpulab.api import Api, ApiError
from gpulab.cluster import Cluster
from gpulab.machine import Machine
from gpulab.node import Node
from gpulab.support import LabError, scaled, wait_for

__all__ = [
    "DEFAULT_DRIVER_VERSION",
    "Api",
    "ApiError",
    "Cluster",
    "Gpu",
    "Gpus",
    "LabError",
    "Machine",
    "Node",
    "SimError",
    "scaled",
    "wait_for",
]

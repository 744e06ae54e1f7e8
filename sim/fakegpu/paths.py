"""Where things are, in the checkout and in a running lab."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = CHECKOUT / ".tools"
BUILD = Path(os.environ.get("GPUSTEWARD_BUILD") or CHECKOUT / "build").resolve()

# In memory, and the same inside every node.
LAB = Path("/run/lab")
# For each running node, a link to its root.
NODES = LAB / "nodes"

# Relative to a /dev directory.
DRIVER_SOCKET = ".gpusim/driver"
CONTROL_SOCKET = ".gpusim/control"

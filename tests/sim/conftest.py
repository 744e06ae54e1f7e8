import pytest

from gpulab import Machine


@pytest.fixture
def machine():
    machine = Machine("sim")
    yield machine
    machine.destroy()

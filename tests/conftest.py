import gc
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from nilm_fpga.datasets.simulated.sensor import simulate

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# These folders' tests are many and short, so they keep every worker busy while the last long one ends.
LAST_FOLDERS = ["hdl", "datasets", "golden"]


def pytest_configure():
    # The workers already fill the cores. They, and the commands that tests start, inherit this.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Elaboration makes millions of objects, and by default Python would search them for cycles over and over.
    gc.set_threshold(100_000)


def pytest_collection_modifyitems(items):
    def turn(item):
        folder = item.path.relative_to(Path(__file__).parent).parts[0]
        return LAST_FOLDERS.index(folder) if folder in LAST_FOLDERS else -1

    items.sort(key=turn)


@pytest.fixture(scope="session")
def shared_data():
    """Measured data, which is not ours to distribute and so lives beside the checkout."""
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the measured data in ../shared/data")
    return path


@pytest.fixture(scope="session")
def simulated_set(tmp_path_factory):
    """Three houses of simulated appliances; only the last has a vacuum cleaner."""
    folder, rng = tmp_path_factory.mktemp("set"), np.random.default_rng(0)
    rows = ["file,appliance,house,rate"]
    for house in "ABC":
        for appliance in ["Fridge", "Heater", "Laptop", *["Vacuum"] * (house == "C")] * 4:
            recording, name = simulate(appliance, rng), f"{len(rows)}.npy"
            np.save(folder / name, [recording.voltage, recording.current])
            rows.append(f"{name},{appliance},{house},{recording.rate}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder

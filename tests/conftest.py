import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and libraries' threads would fight over the cores.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def real_data(repository):
    folder = repository.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not part of the repository")
    return folder


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing is half of a small run's time. test_run.py and test_finish.py do draw."""
    monkeypatch.setattr("swapstack.report.plots.fit", lambda *_: "")
    monkeypatch.setattr("swapstack.report.plots.learning_curves", lambda *_: "")

import hashlib
import json
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from swapstack.cli import main
from swapstack.config.load import Options, load, to_toml

from .standin import USER, StandIn

SAMPLE = "id,target\n007,0.03\n8,0.03\n9,0.03\n"
SUBMISSION = "id,target\n007,0.1\n8,0.2\n9,0.3\n"


@pytest.fixture(autouse=True)
def kaggle(tmp_path_factory, monkeypatch):
    """Every test here has an environment built from nothing, which leads only to the stand-in."""
    server = StandIn()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    proxy = f"http://127.0.0.1:{server.server_port}"
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in {
        "HOME": str(tmp_path_factory.mktemp("home")),
        "KAGGLE_API_ENVIRONMENT": "LOCALHOST",
        "KAGGLE_USERNAME": USER,
        "KAGGLE_KEY": "made-up-key",
        "http_proxy": proxy,
        "https_proxy": proxy,
        "OMP_NUM_THREADS": "1",
    }.items():
        monkeypatch.setenv(name, value)
    yield server
    server.shutdown()
    server.server_close()
    assert server.strays == []


@pytest.fixture
def swapstack(capsys):
    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return SimpleNamespace(status=status, said="".join(capsys.readouterr()))

    return call


@pytest.fixture
def write():
    def write(path, text):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")
        return Path(path)

    return write


@pytest.fixture
def make_run(write):
    """A run folder, as far as these commands read it. test_notebook.py has a real one."""
    write("input/sample_submission.csv", SAMPLE)

    def make(folder="runs/first", submission=SUBMISSION, score=0.28654321, **options):
        config = load(Options(**options))
        summary = {
            "format": 2,
            "demo": config.demo,
            "metric": config.metric,
            "models": {"blend": {"score": score, "folds": [], "spread": None, "seconds": 0}},
            "weights": {},
            "seconds": {},
            "submission_sha256": hashlib.sha256(submission.encode()).hexdigest(),
        }
        write(f"{folder}/config.toml", to_toml(config))
        write(f"{folder}/submission.csv", submission)
        return write(f"{folder}/summary.json", json.dumps(summary)).parent

    return make

"""The whole trip, with the pushed script run as Kaggle runs it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from swapstack.data.demo import ID_PREFIX, write_demo
from swapstack.kaggle.staging import contents

SLUG = "porto-seguro-safe-driver-prediction"
SMALL = ["--preset=quick", "--set=folds.count=2", "--set=dae.epochs=1", "--set=dae_net.epochs=1"]
SMALL += ["--set=embedding.epochs=1"]
FEATURES = "def add_features(frame):\n    return frame.assign(doubled=2 * frame['ps_car_13'])\n"


@pytest.fixture
def competition():
    folder = Path("input")
    write_demo(folder, 1000, 200)
    for path in folder.iterdir():
        path.write_text(path.read_text().replace(ID_PREFIX, ""))
    return folder


def python(*arguments, cwd):
    """With the libraries but, under -S, not their .pth files, by which swapstack is installed."""
    env = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib"), "TMPDIR": os.environ["HOME"]}
    del env["KAGGLE_USERNAME"], env["KAGGLE_KEY"]
    command = [sys.executable, "-B", "-S", *arguments]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


def run_on_kaggle(kaggle, root, attached, code=""):
    """Run `code` or the last push, on read-only copies of `attached`, and offer its output."""
    for name, folder in attached.items():
        shutil.copytree(folder, root / "input" / name)
    inputs = [root / "input", *(root / "input").rglob("*")]
    for path in inputs:
        path.chmod(0o555)
    before = [path.stat().st_mtime_ns for path in inputs]  # a mode does not stop the superuser
    (working := root / "working").mkdir()
    (root / "script.py").write_text(code or kaggle.notebooks[-1]["text"])
    assert "No module named 'swapstack'" in python("-c", "import swapstack", cwd=working).stderr

    calls = len(kaggle.calls)
    done = python(root / "script.py", cwd=working)
    assert done.returncode == 0, done.stderr
    assert [path.stat().st_mtime_ns for path in inputs] == before and len(kaggle.calls) == calls
    kaggle.output = {str(name): (working / name).read_bytes() for name in contents(working)}
    kaggle.log = done.stderr + done.stdout
    return working


def test_push_run_out_of_time_resume_pull_and_submit(
    kaggle, swapstack, competition, write, tmp_path_factory
):
    # The alarm rings as the second stage begins, however fast the machine is.
    out_of_time = (
        "import signal\nfrom swapstack.learners import LEARNERS\n"
        "if 0 < signal.getitimer(signal.ITIMER_REAL)[0] <= 3600:\n"
        "    LEARNERS['embedding'].fit = lambda *_: signal.raise_signal(signal.SIGALRM)\n"
    )
    write("mine.py", FEATURES + out_of_time)
    folds = pd.read_csv(competition / "train.csv")[["id"]].assign(fold=lambda f: f.id // 7 % 2)
    write("extra/my-folds.csv", folds.to_csv(index=False))
    options = [*SMALL, "--set=features=mine.py", "--folds=extra/my-folds.csv", "--dataset=me/extra"]

    assert swapstack("push", *options, "--hours=1").status == 0
    attached = {SLUG: competition, "extra": "extra"}
    first = run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), attached)
    assert not (first / "submission.csv").exists()
    result = swapstack("pull")
    assert result.status == 1 and "Out of time" in result.said

    assert swapstack(*result.said.partition("To go on: swapstack ")[2].split()).status == 0
    earlier = kaggle.notebooks[0]["slug"]
    assert kaggle.notebooks[1]["kernelDataSources"] == [earlier]
    assert kaggle.notebooks[1]["datasetDataSources"] == ["me/extra"]
    attached = {
        f"competitions/{SLUG}": competition,
        "datasets/me/extra": "extra",
        f"notebooks/{earlier}": first,
    }
    second = run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), attached)
    assert "lightgbm: reusing" in kaggle.log and "\nlightgbm: part" not in kaggle.log
    assert {path.name for path in second.iterdir()} == {"runs", "submission.csv"}
    submission = pd.read_csv(second / "submission.csv")
    sample = pd.read_csv(competition / "sample_submission.csv")
    assert list(submission) == list(sample) and submission.id.equals(sample.id)
    assert submission.target.between(0, 1).all() and submission.target.nunique() > 100

    assert swapstack("pull").status == 0
    [folder] = [path.parent for path in Path("runs").glob("*/summary.json")]
    assert "doubled" in json.dumps(json.loads((folder / "model.json").read_text())["columns"])
    assert pd.read_csv(folder / "oof.csv").fold.equals(folds.fold)
    settings = tomllib.loads((folder / "config.toml").read_text())
    assert settings["features"] == str(Path("mine.py").resolve())
    assert settings["folds"]["file"] == str(Path("extra/my-folds.csv").resolve())

    assert swapstack("submit").status == 0
    assert kaggle.uploads == [(second / "submission.csv").read_bytes()]
    assert "0.28100" in swapstack("runs").said


def test_the_lines_to_paste(kaggle, competition, repository, tmp_path_factory):
    lines = (repository / "docs/kaggle.md").read_text().split("```python")[1].split("```")[0]
    small = [*SMALL, "--set=learners=['lightgbm']"]
    code = lines.replace('"--preset", "full"', f"*{small}")
    assert code != lines
    attached = {f"competitions/{SLUG}": competition, "datasets/me/code/src": repository / "src"}
    working = run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), attached, code)
    assert len(pd.read_csv(working / "submission.csv")) == 200

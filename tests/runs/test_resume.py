import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from filelock import FileLock
from tables import BRIEF, TINY, TREES, competition, run, scores, write

from swapstack.cli import main
from swapstack.kinds import built_in
from swapstack.runs import code
from swapstack.task.task import Task

pytestmark = pytest.mark.usefixtures("without_plots")


def stored():
    return {(path.name, path.stat().st_mtime_ns) for path in Path("run/models").glob("*.pickle")}


def retrained(*options):
    before = stored()
    assert run(*options) == 0
    return {name.split("-")[0] for name, _ in stored() - before}


def test_a_run_killed_again_and_again_ends_in_the_same_submission():
    competition()
    options = ["--set", "checkpoint_seconds=0", "--set", "dae.epochs=20"]
    options += ["--set", "learners=['embedding', 'dae_net']"]
    assert run(*options, output="whole") == 0
    command = [sys.executable, "-m", "swapstack", "run", *TINY, "--output", "run", *options]
    for written, how in [
        ("dae-*.checkpoint", signal.SIGKILL),
        ("../predictions/embedding-*.npz", signal.SIGINT),
    ]:
        before = stored()
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, preexec_fn=allow_ctrl_c
        ) as process:
            while process.poll() is None and not any(Path("run/models").glob(written)):
                time.sleep(0.002)
            process.send_signal(how)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode == (130 if how == signal.SIGINT else -how)
        assert before < stored() or "checkpoint" in written
    assert "dae" not in retrained(*options)
    assert Path("run/submission.csv").read_bytes() == Path("whole/submission.csv").read_bytes()
    assert not list(Path("run").rglob("*.partial"))


def allow_ctrl_c():
    """A process that a shell starts in the background ignores it, and so do its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_only_what_a_change_touches_is_trained_again():
    train, test = competition(count=200)
    learners = {"lightgbm", "embedding", "neighbours", "dae_net", "dae_lightgbm"}
    supervised = {*learners, "target_means", "ratios", "dae_summary"}
    assert retrained(*BRIEF) == {*supervised, "dae", "counts"}
    assert retrained(*BRIEF, "--set", "blend.method=mean") == set()
    assert retrained(*BRIEF, "--set", "lightgbm.leaves=3") == {"lightgbm", "dae_lightgbm"}
    assert retrained(*BRIEF, "--set", "dae.loss=mse") == {
        "dae",
        "dae_summary",
        "dae_net",
        "dae_lightgbm",
    }
    assert retrained(*BRIEF, "--set", "folds.seed=1") == supervised
    before = stored()
    assert retrained(*BRIEF, "--set", "seeds=2") == supervised
    assert len(stored() - before) == len(supervised) * 3  # the second seed's folds alone
    write(train.assign(y=train["y"].to_numpy()[::-1]))
    assert retrained(*BRIEF) == supervised
    test.loc[0, "rooms"] += 1
    write(train, test)
    assert retrained(*BRIEF) == {*supervised, "dae", "counts"}


@pytest.mark.parametrize(
    ("file", "line", "changed"),
    [
        ("table/demo.py", "X = 1", set()),
        ("report/report.py", "X = 1", set()),
        ("nn/train.py", "# a comment", set()),
        ("learners/lightgbm.py", "X = 1", {"lightgbm", "dae_lightgbm"}),
        ("learners/any_estimator.py", "X = 1", set()),
        ("nn/embedding_network.py", "X = 1", {"embedding"}),
        ("nn/supervised.py", "X = 1", {"embedding", "dae_net"}),
        ("nn/head.py", "X = 1", {"dae_net"}),
        ("nn/train.py", "X = 1", {"embedding", "dae", "dae_net", "dae_lightgbm"}),
    ],
)
def test_an_edit_changes_the_fingerprints_that_it_could_affect(file, line, changed, monkeypatch):
    names = ["lightgbm", "embedding", "dae", "dae_net", "dae_lightgbm"]
    modules = {name: built_in(name).__module__ for name in names}
    before = {name: code.fingerprint(module) for name, module in modules.items()}
    copy = Path(shutil.copytree(code.PACKAGE, Path.cwd() / "swapstack"))
    with (copy / file).open("a") as source:
        source.write(f"{line}\n")
    monkeypatch.setattr(code, "PACKAGE", copy)
    uncached = code.fingerprint.__wrapped__
    assert {name for name in modules if uncached(modules[name]) != before[name]} == changed


def test_a_gap_has_one_hash_in_every_pandas():
    days = pd.to_datetime(["2024-01-02", None])
    for gap in (None, np.nan):
        raw = pd.DataFrame({"note": pd.Series(["a b", gap], dtype=object), "day": days})
        assert code.digest(raw) == "37302272f63941b4"


def test_a_cpu_that_rounds_logarithms_otherwise_reuses_the_models(monkeypatch):
    competition("regression", 200, "--metric=rmsle")
    assert retrained(*TREES)
    to_model = Task.to_model
    monkeypatch.setattr(Task, "to_model", lambda task, y: np.nextafter(to_model(task, y), np.inf))
    assert not retrained(*TREES)


def test_damaged_files_are_trained_again(capsys):
    competition(count=200)
    assert run(*BRIEF) == 0
    whole = Path("run/submission.csv").read_bytes()
    next(Path("run/models").glob("lightgbm-*")).write_bytes(b"junk")
    next(Path("run/predictions").glob("embedding-*")).write_bytes(b"junk")
    (autoencoder,) = Path("run/models").glob("dae-*")
    autoencoder.rename(autoencoder.with_name(f"{autoencoder.stem}-0.checkpoint"))
    assert retrained(*BRIEF) == {"lightgbm", "embedding", "dae"}
    assert "the checkpoint is damaged" in capsys.readouterr().err
    assert Path("run/submission.csv").read_bytes() == whole


def test_a_rerun_with_other_settings_keeps_the_earlier_run_whole():
    competition()
    assert run(*TREES) == run(*TREES) == 0
    first = Path("run/submission.csv").read_bytes()
    assert not Path("run/earlier").exists()
    assert run(*TREES, "--seed", "7") == main(["clean", "run"]) == 0
    assert len(stored()) == 3 + 3 + 3 + 1  # with the target means, the ratios and the counts
    assert scores("run/earlier/1") != scores()
    for folder in ("run/earlier/1", "run"):
        assert main(["predict", "input/test.csv", "--output", folder, "--submission", "p.csv"]) == 0
        assert (Path("p.csv").read_bytes() == first) == (folder != "run")
    assert main(["clean", "run", "--earlier"]) == 0
    assert not Path("run/earlier").exists()


def test_training_one_learner_cannot_leave_a_finished_run_half_replaced(capsys):
    competition()
    assert run("--set", "learners=['lightgbm', 'embedding']") == 0
    before = {path: path.read_bytes() for path in Path("run").glob("*.*")}
    assert main(["train", "lightgbm", "--output", "run", "--seed", "7"]) == 2
    assert "holds a finished run" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in Path("run").glob("*.*")}


def test_folders_whose_names_differ_after_a_dot_get_their_own_runs():
    competition()
    for name in ("data-v1.1", "data-v1.2"):
        shutil.copytree("input", name)
        assert main(["run", *TINY, *TREES, "--input", name]) == 0
    assert sorted(run.name for run in Path("runs").iterdir()) == [
        "data-v1.1-quick",
        "data-v1.2-quick",
    ]


def test_a_different_submission_keeps_the_earlier_one(capsys):
    competition()
    only = ["--set", "learners=['lightgbm']"]
    assert run(*only) == run(*only) == 0
    first = Path("submissions/run.csv").read_bytes()
    assert len(list(Path("submissions").iterdir())) == 1
    assert run(*only, "--seed", "1") == 0
    (kept,) = Path("submissions").glob("run.*.csv")
    assert kept.read_bytes() == first != Path("submissions/run.csv").read_bytes()
    assert str(kept) in capsys.readouterr().err


def test_a_second_run_in_the_folder_is_refused(capsys):
    competition()
    Path("run").mkdir()
    with FileLock("run/.lock"):
        assert run() == 2
    assert "Another run is using run" in capsys.readouterr().err


def test_a_full_disk_keeps_what_was_finished(monkeypatch, capsys):
    competition(count=200)

    def fsync(descriptor):
        if len(stored()) == 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert run(*BRIEF) == 1
    assert "No space left on device" in capsys.readouterr().err
    assert "dae" not in retrained(*BRIEF)


def test_a_gpu_that_runs_out_of_memory_keeps_what_was_finished(monkeypatch, capsys):
    competition()

    def allocate(*args, **kwargs):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    with monkeypatch.context() as patch:
        patch.setattr(torch.optim, "Adam", allocate)
        assert run("--set", "learners=['lightgbm', 'embedding']") == 1
    assert "embedding ran out of memory" in capsys.readouterr().err
    assert sum(name.startswith("lightgbm") for name, _ in stored()) == 3  # it went on


def test_a_loss_that_turns_nan_stops_with_the_cure(capsys):
    competition(count=200)
    assert run("--set", "embedding.learning_rate=1e30") == 1
    assert "Lower its learning_rate" in capsys.readouterr().err
    assert not Path("submissions").exists()
    assert "dae" not in retrained()

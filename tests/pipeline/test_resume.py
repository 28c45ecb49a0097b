import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from tables import TINY, competition, run, write

from swapstack import files
from swapstack.pipeline import stages, store
from swapstack.pipeline.store import locked


def stored():
    return {
        (path.name, path.stat().st_mtime_ns) for path in Path("run/models").glob("*.safetensors")
    }


def retrained(*options):
    before = stored()
    assert run(*options) == 0
    return {name.split("-")[0] for name, _ in stored() - before}


def test_a_run_killed_again_and_again_ends_in_the_same_submission():
    competition()
    options = ["--set", "checkpoint_seconds=0", "--set", "dae.epochs=40"]
    assert run(*options, output="whole") == 0
    command = [sys.executable, "-m", "swapstack", "run", *TINY, "--output", "run", *options]
    for written, how in [
        ("lightgbm-*.safetensors", signal.SIGKILL),
        ("embedding-*.safetensors", signal.SIGINT),
        ("dae-*.checkpoint", signal.SIGKILL),
        ("dae_lightgbm-*.safetensors", signal.SIGKILL),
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
    assert retrained(*options) <= {"dae_lightgbm"}
    assert Path("run/submission.csv").read_bytes() == Path("whole/submission.csv").read_bytes()
    assert not list(Path("run").rglob("*.partial"))


def allow_ctrl_c():
    """A process that a shell starts in the background ignores it, and so do its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_only_what_a_change_touches_is_trained_again():
    train, test = competition()
    supervised = {"lightgbm", "embedding", "dae_net", "dae_lightgbm"}
    assert retrained() == {*supervised, "dae"}
    assert retrained("--set", "blend.method=mean") == set()
    assert retrained("--set", "lightgbm.leaves=3") == {"lightgbm", "dae_lightgbm"}
    assert retrained("--set", "dae.loss=mse") == {"dae", "dae_net", "dae_lightgbm"}
    assert retrained("--set", "folds.seed=1") == supervised
    write(train.assign(y=train["y"].to_numpy()[::-1]))
    assert retrained() == supervised
    test.loc[0, "rooms"] += 1
    write(train, test)
    assert retrained() == {*supervised, "dae"}


def test_code_that_is_edited_during_a_run_counts_from_the_next(monkeypatch):
    competition()
    source, save = Path("package/nn/train.py"), store.save_result
    files.write(source, "before")
    monkeypatch.setattr(store, "PACKAGE", Path("package"))
    monkeypatch.setattr(
        stages, "save_result", lambda *part: (save(*part), source.write_text("after"))
    )
    assert run() == 0
    assert "embedding" in retrained()
    assert retrained() == set()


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
    with locked(Path("run")):
        assert run() == 2
    assert "Another run is using run" in capsys.readouterr().err


def test_a_full_disk_keeps_what_was_finished(monkeypatch, capsys):
    competition()

    def fsync(descriptor):
        if len(stored()) == 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert run() == 1
    assert "No space left on device" in capsys.readouterr().err
    assert len(list(Path("run/models").iterdir())) == 4
    assert "lightgbm" not in retrained()


def test_a_card_that_runs_out_of_memory_keeps_what_was_finished(monkeypatch, capsys):
    competition()

    def allocate(*args, **kwargs):
        raise torch.OutOfMemoryError

    with monkeypatch.context() as patch:
        patch.setattr(torch.optim, "Adam", allocate)
        assert run() == 1
    assert "embedding ran out of memory" in capsys.readouterr().err
    assert "lightgbm" not in retrained()


@pytest.mark.parametrize("stage", ["dae", "embedding"])
def test_a_loss_that_turns_nan_keeps_what_was_finished(stage, capsys):
    competition()
    assert run("--set", f"{stage}.learning_rate=1e30") == 1
    assert f"{stage}: the loss became" in capsys.readouterr().err
    assert not Path("submissions").exists()
    assert "lightgbm" not in retrained()

import time
from pathlib import Path

import pytest

from swapstack.kaggle import archive

NOTEBOOK = "tester/by-hand"


@pytest.fixture
def finished(kaggle, make_run):
    folder = make_run("remote", input=Path("/kaggle/input/competitions/x"))
    kaggle.output = {f"runs/full/{path.name}": path.read_bytes() for path in folder.iterdir()}
    return folder


def test_waits_and_keeps_an_earlier_submission(kaggle, swapstack, finished, write, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    kaggle.states = ["QUEUED", "RUNNING", "COMPLETE"]
    write("submissions/by-hand.csv", "earlier")
    result = swapstack("pull", NOTEBOOK)
    assert result.status == 0
    assert all(f"{NOTEBOOK}: {state}" in result.said for state in ("QUEUED", "RUNNING", "COMPLETE"))
    new = (finished / "submission.csv").read_text()
    assert {path.read_text() for path in Path("submissions").iterdir()} == {"earlier", new}
    assert Path("runs/by-hand/submission.csv").read_text() == new
    assert "/kaggle/input" not in Path("runs/by-hand/config.toml").read_text()
    assert swapstack("pull", NOTEBOOK).status == 0


def test_never_replaces_a_local_run(swapstack, finished, make_run):
    local = make_run("runs/mine", submission="id,target\n007,1\n8,1\n9,1\n")
    before = {path: path.read_bytes() for path in local.iterdir()}
    result = swapstack("pull", NOTEBOOK, "--output", local)
    assert result.status == 2 and "another --output" in result.said
    assert {path: path.read_bytes() for path in before} == before


def test_a_damaged_submission_is_not_taken(kaggle, swapstack, finished):
    kaggle.output["runs/full/submission.csv"] = b"id,target\n007,0."
    result = swapstack("pull", NOTEBOOK)
    assert result.status == 1 and "did not arrive whole" in result.said
    assert [path.name for path in Path("runs/by-hand").iterdir()] == ["notebook.log"]


@pytest.mark.parametrize("state", ["ERROR", "CANCEL_ACKNOWLEDGED"])
def test_a_failed_run_shows_the_end_of_its_log(kaggle, swapstack, state):
    kaggle.answers["GetKernelSessionStatus"] = {"status": state, "failureMessage": "Out of memory"}
    kaggle.log = "".join(f"line {n}\n" for n in range(100))
    result = swapstack("pull", NOTEBOOK)
    assert result.status == 1 and f"{state}. Out of memory" in result.said
    assert "line 98\nline 99" in result.said and "line 10\n" not in result.said
    assert Path("runs/by-hand/notebook.log").read_text() == kaggle.log


def test_unfinished_or_unknown_is_no_success(kaggle, swapstack):
    kaggle.states = ["CANCEL_REQUESTED"]
    result = swapstack("pull", NOTEBOOK, "--wait=0")
    assert result.status == 1 and "still CANCEL_REQUESTED" in result.said
    kaggle.answers["GetKernelSessionStatus"] = 403
    result = swapstack("pull", NOTEBOOK)
    assert result.status == 2 and f"no notebook {NOTEBOOK}" in result.said


def test_a_run_that_was_out_of_time_says_how_to_go_on(kaggle, swapstack):
    kaggle.output = {"runs/full/config.toml": b"seed = 0"}
    result = swapstack("pull", NOTEBOOK)
    assert result.status == 1 and f"swapstack push --resume {NOTEBOOK}" in result.said


@pytest.fixture
def models(kaggle, finished, write, monkeypatch):
    """Six models, packed as a notebook leaves them."""
    monkeypatch.setattr(archive, "PART_BYTES", 1500)
    stored = {f"models/m{n}.pickle": str(n) * 1000 for n in range(6)}
    for name, text in stored.items():
        write(finished / name, text)
    archive.pack(finished)
    paths = archive.visible_files(finished)
    kaggle.output = {f"runs/full/{p.relative_to(finished)}": p.read_bytes() for p in paths}
    assert len(kaggle.output) == 3 + 3
    return stored


def test_a_failure_is_read_without_fetching_the_models(kaggle, swapstack, models):
    kaggle.output["failure.txt"] = b"Out of time."
    result = swapstack("pull", NOTEBOOK)
    assert result.status == 1 and "Out of time." in result.said
    assert not [name for name in kaggle.fetched if "models" in name]


@pytest.mark.parametrize("fault", ["refused", "cut short"])
def test_the_results_come_first_and_a_pull_goes_on_where_it_broke(kaggle, swapstack, models, fault):
    last = "runs/full/models-3.zip"
    whole = kaggle.output[last]
    if fault == "refused":
        kaggle.broken = {last}
    else:
        kaggle.output[last] = whole[:-5]
    result = swapstack("pull", NOTEBOOK)
    assert result.status == 1 and "Repeat the command to go on" in result.said
    assert Path("submissions/by-hand.csv").exists() and "by-hand" in swapstack("runs").said

    kaggle.broken, kaggle.fetched, kaggle.output[last] = set(), [], whole
    assert swapstack("pull", NOTEBOOK).status == 0
    assert kaggle.fetched == [last]
    assert {name: Path("runs/by-hand", name).read_text() for name in models} == models
    assert not [*Path("runs/by-hand").glob(".*"), *Path("runs/by-hand").glob("*.zip")]

import json
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import psutil
import pytest

from swapstack.errors import RunError
from swapstack.kaggle import client


def record(folder="runs/first"):
    return json.loads(Path(folder, "submissions.json").read_text())


def test_sends_once_and_records_the_score(kaggle, swapstack, make_run):
    folder = make_run()
    result = swapstack("submit", "--message=-it's $(late); 100%")
    assert result.status == 0 and "public score 0.28100" in result.said
    assert kaggle.uploads == [(folder / "submission.csv").read_bytes()]
    [sent] = kaggle.submissions
    assert sent["description"].startswith("first, cv gini 0.28654, -it's $(late); 100% [")
    assert [(s["ref"], s["public"], s["private"]) for s in record()] == [(101, "0.28100", "")]

    assert swapstack("submit", "--wait=0").status == 0
    (folder / "submissions.json").unlink()  # as on another machine: only Kaggle knows
    assert "as submission 101" in swapstack("submit", "--wait=0").said
    assert len(kaggle.uploads) == 1

    assert swapstack("submit", "--again", "--wait=0").status == 0
    assert [sent["ref"] for sent in record()] == [101, 102]


def test_a_lost_answer_is_not_sent_twice(kaggle, swapstack, make_run):
    make_run()
    kaggle.answers["CreateSubmission"] = lambda request: kaggle.CreateSubmission(request) and None
    result = swapstack("submit")
    assert result.status == 1 and "may have the file" in result.said

    kaggle.answers = {"ListSubmissions": {}}  # its list lags behind
    assert "does not list it yet" in swapstack("submit").said
    kaggle.answers = {}
    assert swapstack("submit", "--wait=0").status == 0
    assert len(kaggle.uploads) == 1 and [sent["ref"] for sent in record()] == [101]


def test_ctrl_c_in_the_cli_is_no_success(kaggle, swapstack, make_run):
    def interrupt(request):
        [cli] = [child for child in psutil.Process().children() if "kaggle" in child.cmdline()]
        cli.send_signal(signal.SIGINT)
        time.sleep(0.2)  # before the connection closes

    make_run()
    kaggle.answers["CreateSubmission"] = interrupt
    # A child inherits "ignore" from tests that run in the background, but not a handler.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert swapstack("submit", "--again").status == 130
    finally:
        signal.signal(signal.SIGINT, before)
    assert record()[0]["status"] == "UNCONFIRMED"


@pytest.mark.parametrize(
    ("answers", "left", "status", "reason"),
    [
        ({"CreateSubmission": {"message": "Teams only"}}, 5, 1, "Teams only"),
        ({}, 0, 1, "no submissions left today"),
        ({"StartSubmissionUpload": 403}, 5, 2, "porto-seguro-safe-driver-prediction/rules"),
    ],
    ids=["refused with exit 0", "daily limit", "rules"],
)
def test_a_refusal_is_a_failure(kaggle, swapstack, make_run, answers, left, status, reason):
    make_run()
    kaggle.answers, kaggle.left = answers, left
    result = swapstack("submit", "--again")
    assert result.status == status and reason in result.said
    assert record() == []  # so the next attempt sends it


def test_a_slow_score_and_then_a_scoring_error(kaggle, swapstack, make_run, monkeypatch):
    make_run()
    kaggle.verdict = {"status": "PENDING"}
    with monkeypatch.context() as patch:
        patch.setattr(client, "wait", lambda done, seconds: done())  # out of time at once
        result = swapstack("submit", "--again")
    assert result.status == 1 and "not yet scored" in result.said

    kaggle.verdict = {"status": "ERROR", "errorDescription": "Evaluation failed:\nbad row"}
    result = swapstack("submit")
    assert result.status == 1 and "Evaluation failed: bad row" in result.said
    assert len(kaggle.uploads) == 1 and record()[0]["status"] == "ERROR"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("id,p\n007,1\n8,1\n9,1\n", "has the columns"),
        ("id;target\n007;1\n8;1\n9;1\n", "has the columns"),
        ("id,target\n007,1\n8,1\n", "has 2 rows"),
        ("id,target\n7,1\n8,1\n9,1\n", "such as '007'"),
        ("id,target\n007,1\n8,1\n8,1\n", "such as '9'"),
        ("id,target\n007,1\n8,\n9,1\n", "no finite number in column 'target', row 2"),
        ("id,target\n007,1\n8,1\n9,inf\n", "row 3"),
        ("id,target\n007,1\n8,1,5\n9,1\n", "not a CSV file"),
        ("", "not a CSV file"),
        ("id,target\ndemo-1,1\n", "demo data"),
    ],
)
def test_a_bad_file_is_not_sent(kaggle, swapstack, make_run, write, text, reason):
    result = swapstack("submit", write("mine.csv", text))
    assert result.status == 2 and reason in result.said
    assert kaggle.calls == []


def test_a_doubtful_run_is_not_sent(kaggle, swapstack, make_run, write):
    def refusal(*arguments):
        result = swapstack("submit", *arguments)
        assert result.status == 2
        return result.said

    assert "has no run" in refusal()
    make_run("runs/trial", demo=True)
    assert "demo data" in refusal()
    make_run("runs/a"), make_run("runs/b")
    assert "runs/a, runs/b." in refusal()
    assert "neither a file nor a finished run" in refusal("runs/c")
    assert "swapstack download" in refusal("runs/a", "--input=elsewhere")
    assert "slug" in refusal("--output=runs/a", "--set=slug=")
    write("runs/b/submission.csv", "id,target\n007,1\n8,1\n9,1\n")
    assert "scores do not belong" in refusal("runs/b")
    assert kaggle.calls == []


def test_a_file_has_its_run_s_score_only_while_unchanged(kaggle, swapstack, make_run, write):
    text = (make_run() / "submission.csv").read_text()
    for name, content in [("copy.csv", text), ("edited.csv", text.replace("0.3", "0.4"))]:
        assert swapstack("submit", write(name, content), "--again", "--wait=0").status == 0
    messages = [sent["description"].partition(" [")[0] for sent in kaggle.submissions]
    assert messages == ["first, cv gini 0.28654", "edited.csv, no cv score"]
    assert len(record()) == 1


def test_a_competition_without_a_sample(kaggle, swapstack, make_run):
    make_run(input=Path("elsewhere"), set=["sample_submission="])
    assert swapstack("submit", "--again", "--wait=0").status == 0
    assert len(kaggle.submissions) == 1


@pytest.mark.parametrize(
    ("metric", "text", "status"),
    [
        ("map@3", "id,a\n1,x y z\n2,y x z\n", 0),
        ("map@3", "id,a\n1,x y z\n2,\n", 2),
        ("rmse", "id,a,b\n1,0.5,2\n2,1,3\n", 0),
        ("rmse", "id,a,b\n1,0.5,2\n2,1,x\n", 2),
    ],
)
def test_top_k_and_several_targets(kaggle, swapstack, write, metric, text, status):
    write("input/sample_submission.csv", text.replace("2,\n", "2,x\n"))
    options = [f"--set=metric={metric}", "--again", "--wait=0"]
    assert swapstack("submit", write("mine.csv", text), *options).status == status
    assert len(kaggle.uploads) == (status == 0)


def test_a_code_competition_needs_a_run_that_kaggle_can_attach(kaggle, swapstack, make_run, write):
    folder = make_run()
    result = swapstack("submit", "--notebook")
    assert result.status == 2 and "swapstack push" in result.said and kaggle.calls == []

    write(folder / "notebook/pushed.txt", "tester/trained")
    kaggle.states, kaggle.log = ["ERROR"], "no such column"
    result = swapstack("submit", "--notebook", "--again")
    assert result.status == 1 and "no such column" in result.said and not kaggle.submissions
    kaggle.states = ["ERROR", "COMPLETE"]
    assert swapstack("submit", "--notebook", "--again", "--wait=0").status == 0
    assert kaggle.code_submissions[0]["kernelVersion"] == 2


def test_an_old_cli_is_refused_before_it_sends(kaggle, swapstack, make_run, monkeypatch):
    make_run()
    monkeypatch.setattr(client.metadata, "version", lambda name: "2.2.4")
    result = swapstack("submit", "--again")
    assert result.status == 2 and 'pip install -U "kaggle>=2.2.5"' in result.said
    assert kaggle.calls == [] and record() == []


def test_the_oldest_cli_allowed_is_the_one_tested(repository):
    oldest = ".".join(map(str, client.OLDEST))
    project = tomllib.loads((repository / "pyproject.toml").read_text())["project"]
    assert f"kaggle>={oldest}" in project["dependencies"]
    assert f"kaggle=={oldest}" in (repository / "requirements-kaggle.txt").read_text().split()


def test_a_call_that_hangs_is_given_up(kaggle, swapstack, make_run, monkeypatch):
    make_run()
    monkeypatch.setattr(client, "TRANSFER_SECONDS", 0.01)
    result = swapstack("submit", "--again")
    assert result.status == 1 and "no answer" in result.said and "may have the file" in result.said


def test_waiting_rides_out_failures_but_not_for_ever(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)

    def done(answers):
        if (answer := next(answers, None)) is None:
            raise RunError("no connection")
        return answer

    answers = iter([False, None, None, True])
    assert client.wait(lambda: done(answers), 1000) and pauses == [2, 4, 8]
    with pytest.raises(RunError, match="no connection"):
        client.wait(lambda: done(answers), 1000)


def test_the_script_submits_without_loading_torch(kaggle, make_run, repository):
    make_run()
    script = repository / "scripts" / "submit.py"
    command = [sys.executable, "-X", "importtime", script, "--again", "--wait=0"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len(kaggle.submissions) == 1
    assert "swapstack.kaggle.submit" in done.stderr and " torch" not in done.stderr

"""The whole trip, with the pushed script run as Kaggle runs it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from swapstack.kaggle import archive
from swapstack.kaggle.job import supervise
from swapstack.table.demo import ID_PREFIX, write_demo

from .standin import contents

SLUG = "porto-seguro-safe-driver-prediction"
SMALL = ["--preset=quick", "--device=cpu", "--set=folds.count=2"]
FILES = {
    "features.py": "from tools import doubled\ndef add_features(frame):\n    return doubled(frame)",
    "tools.py": "def doubled(frame):\n    return frame.assign(doubled=2 * frame['ps_car_13'])",
    "mine.py": """
import os, pathlib, signal
from sklearn.linear_model import LogisticRegression

class Model(LogisticRegression):
    def fit(self, X, y):
        if not pathlib.Path("../input/notebooks").exists():  # until it is resumed
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)
""",
}


@pytest.fixture
def competition():
    folder = Path("input")
    write_demo(folder, 1000, 200)
    for path in folder.iterdir():
        path.write_text(path.read_text().replace(ID_PREFIX, ""))
    return folder


def python(*arguments, cwd):
    """With the libraries but, under -S, not their .pth files, by which swapstack is installed."""
    paths = filter(None, [os.environ.get("PYTHONPATH"), sysconfig.get_path("purelib")])
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "TMPDIR": os.environ["HOME"]}
    del env["KAGGLE_USERNAME"], env["KAGGLE_KEY"]
    command = [sys.executable, "-B", "-S", *arguments]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


def run_on_kaggle(kaggle, root, attached, code="", status=0):
    """Run `code` or the last push, on read-only copies of `attached`, and offer its output."""
    (root / "input").mkdir()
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
    assert done.returncode == status, done.stderr + done.stdout
    assert [path.stat().st_mtime_ns for path in inputs] == before and len(kaggle.calls) == calls
    kaggle.output = {str(name): (working / name).read_bytes() for name in contents(working)}
    kaggle.log = done.stderr + done.stdout
    return working


def test_push_be_killed_resume_pull_and_submit(
    kaggle, swapstack, competition, write, tmp_path_factory
):
    for name, text in FILES.items():
        write(name, text)
    folds = pd.read_csv(competition / "train.csv")[["id"]].assign(fold=lambda f: f.id // 7 % 2)
    write("extra/my-folds.csv", folds.to_csv(index=False))
    options = [
        *SMALL,
        "--set=features=features.py",
        "--set=learners=['lightgbm', 'mine']",
        "--set=mine.kind=mine.py:Model",
        "--set=workers=1",
        "--folds=extra/my-folds.csv",
        "--dataset=me/extra",
    ]

    assert swapstack("push", *options).status == 0
    attached = {SLUG: competition, "extra": "extra"}
    first = run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), attached)
    assert not (first / "submission.csv").exists()
    result = swapstack("pull")
    assert result.status == 1 and "lack of memory" in result.said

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
    before, after = (
        {file.place: file.source.read_bytes() for file in archive.work(next(output.glob("runs/*")))}
        for output in (first, second)
    )
    kept = [place for place in before if place.name.startswith("lightgbm-")]
    assert kept and "Reusing" in kaggle.log
    assert all(before[place] == after[place] for place in kept)
    assert not [name for name in kaggle.output if "/models/" in name or "/predictions/" in name]
    assert {path.name for path in second.iterdir()} == {"runs", "submission.csv"}
    submission = pd.read_csv(second / "submission.csv")
    sample = pd.read_csv(competition / "sample_submission.csv")
    assert list(submission) == list(sample) and submission.id.equals(sample.id)
    assert submission.target.between(0, 1).all() and submission.target.nunique() > 100

    assert swapstack("pull").status == 0
    [folder] = [path.parent for path in Path("runs").glob("*/summary.json")]
    assert all((folder / place).read_bytes() == content for place, content in after.items())
    assert "doubled" in (folder / "reader.json").read_text()
    assert pd.read_csv(folder / "oof.csv").fold.equals(folds.fold)
    settings = tomllib.loads((folder / "config.toml").read_text())
    assert (folder / settings["features"]).read_text() == FILES["features.py"]
    assert settings["folds"]["file"] == str(Path("extra/my-folds.csv").resolve())

    assert swapstack("submit").status == 0
    assert kaggle.uploads == [(second / "submission.csv").read_bytes()]
    assert "0.28100" in swapstack("runs").said

    # As a code competition: the notebook is run again, on test rows that no one has seen.
    assert swapstack("submit", "--notebook", "--again", "--wait=0").status == 0
    [sent], trained, predicting = kaggle.code_submissions, *kaggle.notebooks[1:]
    assert f"{sent['kernelOwner']}/{sent['kernelSlug']}" == predicting["slug"]
    assert (sent["fileName"], sent["kernelVersion"]) == ("submission.csv", 1)
    assert predicting["kernelDataSources"] == [trained["slug"]] and not predicting["enableGpu"]
    hidden = pd.read_csv(competition / "test.csv")[::2].assign(id=lambda rows: rows.id + 10**7)
    hidden.to_csv(competition / "test.csv", index=False)
    attached = {SLUG: competition, f"notebooks/{trained['slug']}": second}
    third = run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), attached)
    assert [path.name for path in third.iterdir()] == ["submission.csv"]
    answers = pd.read_csv(third / "submission.csv")
    assert list(answers.id) == list(hidden.id)
    assert list(answers.target) == pytest.approx(list(submission.target[::2]), abs=1e-6)

    write(next(second.glob("runs/*/summary.json")), '{"submission_sha256": "another"}')
    run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), attached, status=2)
    assert "holds another run" in kaggle.log


def test_a_push_for_a_gpu_stops_without_one(kaggle, swapstack, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert swapstack("push").status == 0
    working = run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), {}, status=2)
    assert "verified phone" in kaggle.log and not any(working.iterdir())


def test_tuning_on_kaggle(kaggle, swapstack, competition, tmp_path_factory):
    pytest.importorskip("optuna")
    assert swapstack("push", *SMALL, "--tune=lightgbm", "--trials=2", "--output=out").status == 0
    run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), {SLUG: competition})
    result = swapstack("pull", "--output=out")
    assert result.status == 0 and "[lightgbm]" in result.said and any(Path("out/tuning").iterdir())


@pytest.mark.parametrize(
    ("code", "seconds", "words"),
    [
        ("print('fine')", 600, []),
        ("raise KeyError('price')", 600, ["exit status 1", "KeyError: 'price'"]),
        ("import time; time.sleep(600)", 0.2, ["Out of time"]),
    ],
)
def test_the_notebook_outlives_its_command(code, seconds, words):
    failure = supervise([sys.executable, "-c", code], {}, seconds)
    assert bool(failure) == bool(words) and all(word in failure for word in words)


def test_the_line_to_paste(kaggle, competition, repository, tmp_path_factory):
    [line] = re.findall(r"^!python (.*)", (repository / "docs/kaggle.md").read_text(), re.M)
    small = line.replace("--preset full", shlex.join([*SMALL, "--set=learners=['lightgbm']"]))
    assert small != line
    cell = f"{shlex.quote(sys.executable)} -B -S {small}"
    attached = {f"competitions/{SLUG}": competition}
    attached |= {f"datasets/me/code/{name}": repository / name for name in ("src", "scripts")}
    code = f"import subprocess; subprocess.run({cell!r}, shell=True, check=True)"
    working = run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), attached, code)
    assert len(pd.read_csv(working / "submission.csv")) == 200


def test_scripts_use_the_src_beside_them_in_their_workers_too(competition, repository, write):
    write("installed/swapstack/__init__.py", "raise SystemExit('the installed one')")

    def script(name, *arguments):
        command = [sys.executable, "-B", repository / "scripts" / name, *arguments]
        env = os.environ | {"PYTHONPATH": str(Path("installed").resolve())}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    options = [*SMALL, "--set=learners=['lightgbm']", "--set=workers=2", "--output=run"]
    trained = script("train_lightgbm.py", *options)
    assert trained.returncode == 0, trained.stderr
    assert script("blend.py", "run", "--output=final").returncode == 0
    assert len(pd.read_csv("submissions/final.csv")) == 200
    mistaken = script("train_dae.py", "--set=dae.epoch=3")
    assert mistaken.returncode == 2 and mistaken.stderr.startswith("swapstack: There is no setting")


def test_side_tables_are_found_on_kaggle_and_come_back_with_the_run(
    kaggle, swapstack, competition, write, tmp_path_factory
):
    sizes = "".join(f"{i},{i * i % 5}\n" for i in range(12))
    write("input/ages.csv", "ps_ind_01,size\n" + sizes)
    write("extra/more.csv", "ps_ind_03,size\n" + sizes)
    join = "[{file='ages.csv', on=['ps_ind_01']}, {file='extra/more.csv', on=['ps_ind_03']}]"
    options = ["--set=learners=['lightgbm']", "--set=workers=1", f"--set=join={join}"]
    assert swapstack("push", *SMALL, *options, "--dataset=me/extra").status == 0
    attached = {f"competitions/{SLUG}": competition, "datasets/me/extra": "extra"}
    working = run_on_kaggle(kaggle, tmp_path_factory.mktemp("kaggle"), attached)
    assert swapstack("pull").status == 0

    [folder] = [path.parent for path in Path("runs").glob("*/summary.json")]
    assert {"ages.size", "more.size"} <= set(pd.read_csv(folder / "drift.csv")["column"])
    shutil.move("input/test.csv", "new.csv")
    shutil.rmtree("input")
    shutil.rmtree("extra")
    assert swapstack("predict", "new.csv", f"--output={folder}", "--submission=p.csv").status == 0
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), pd.read_csv(working / "submission.csv"))

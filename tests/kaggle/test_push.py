import base64
import io
import json
import runpy
import shutil
import tomllib
import zipfile
from pathlib import Path

import pytest

from swapstack.kaggle import notebook
from swapstack.runs import code as package_code


def carried(swapstack, *arguments):
    """The constants of the script that a dry run writes."""
    assert swapstack("push", "--dry-run", "--output=out", *arguments).status == 0
    return runpy.run_path("out/notebook/script.py")


def test_pushes_a_private_offline_notebook_once(kaggle, swapstack):
    assert swapstack("push").status == 0
    [sent], [folder] = kaggle.notebooks, Path("runs").iterdir()
    assert sent["slug"] == f"tester/{sent['newTitle']}" == f"tester/swapstack-{folder.name}"
    assert sent["isPrivate"] and sent["enableGpu"] and sent["enableInternet"] is False
    assert sent["machineShape"] == "NvidiaTeslaT4"
    assert sent["competitionDataSources"] == ["porto-seguro-safe-driver-prediction"]
    assert sent["text"] == (folder / "notebook" / "script.py").read_text()
    assert "not pulled" in swapstack("runs").said

    kaggle.states = ["RUNNING"]
    assert "Already pushed" in swapstack("push").said
    assert len(kaggle.notebooks) == 1
    result = swapstack("push", "--seed=1", "--output", folder)
    assert result.status == 2 and "belongs to another run" in result.said


@pytest.mark.parametrize(
    ("answer", "status", "reason"),
    [
        ({"error": "Weekly GPU quota reached"}, 1, "Weekly GPU quota reached"),
        ({"invalidCompetitionSources": ["x"], "versionNumber": 1}, 2, "prediction/rules"),
    ],
    ids=["push error", "competition not attached"],
)
def test_failures_on_which_the_cli_exits_0(kaggle, swapstack, answer, status, reason):
    kaggle.answers["SaveKernel"] = answer
    result = swapstack("push")
    assert result.status == status and reason in result.said
    assert "records no push" in swapstack("pull").said


def test_carries_code_and_settings_as_text_and_nothing_else(kaggle, swapstack, write, monkeypatch):
    package = Path(shutil.copytree(package_code.PACKAGE, Path.cwd() / "swapstack"))
    monkeypatch.setattr(package_code, "PACKAGE", package)
    monkeypatch.setattr(notebook, "package_zip", package_code.package_zip.__wrapped__)
    write(package / "kaggle.json", '{"key": "made-up-key"}')
    write(package / "data" / "train.csv", "id,target\n")
    code = 'note = """\'\'\' $package \\\\ é"""\nraise SystemExit("must not run here")\n'
    write("mine.py", code := f"import tools.more\n{code}")
    write("tools/more.py", "")
    write("unused.py", "")
    target = "''')\"\"\" $settings\\"
    script = carried(swapstack, "--set=features=mine.py", f"--set=target={target}")

    settings = tomllib.loads(script["SETTINGS"])
    assert script["FILES"] == {"code/mine.py": code.encode(), "code/tools/more.py": b""}
    assert settings["features"] == "code/mine.py" and settings["target"] == target
    assert str(Path.cwd()) not in script["SETTINGS"]
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(script["PACKAGE"])))
    assert "swapstack/config/porto.toml" in archive.namelist()
    assert not [name for name in archive.namelist() if name.endswith((".json", ".csv", ".pyc"))]
    assert "made-up-key" not in Path("out/notebook/script.py").read_text()
    assert kaggle.calls == []


def test_the_preset_is_full_unless_one_is_chosen(swapstack, write):
    def preset(*arguments):
        return tomllib.loads(carried(swapstack, *arguments)["SETTINGS"])["preset"]

    assert preset() == "full"
    assert preset("--set=preset=standard") == "standard"
    write("input/competition.toml", 'slug = "titanic"\npreset = "quick"')
    assert preset() == "quick"


@pytest.mark.parametrize(
    ("arguments", "gpu"),
    [
        ("--device=cpu", False),
        ("--tune=lightgbm", False),
        ("--set=learners=['lightgbm']", False),
        ("--set=learners=['lightgbm'] --device=cuda", True),
        ("--set=learners=['lightgbm'] --set=stages=['dae']", True),
        ("--tune=dae_lightgbm", True),
        ("--tune=dae", True),
    ],
)
def test_gpu_quota_is_spent_only_where_a_gpu_is_used(swapstack, arguments, gpu):
    assert carried(swapstack, *arguments.split())["JOB"]["gpu"] == gpu
    metadata = json.loads(Path("out/notebook/kernel-metadata.json").read_text())
    assert metadata["enable_gpu"] == bool(metadata["machine_shape"]) == gpu


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--set=slug=", "slug"),
        ("--set=learners=['lightgmb']", "Did you mean 'lightgbm'"),
        ("--set=cluster=somewhere", "no cluster"),
        ("--set=features=absent.py", "Cannot read"),
        ("--set=features=broken.py", "not valid Python"),
        ("--set=features=large.py", "Kaggle takes under"),
        ("--folds=folds.csv", "--dataset USER/NAME"),
        ("--set=extra=['more.csv']", "--dataset USER/NAME"),
        ("--tune=lightgmb", "Did you mean 'lightgbm'"),
        ("--set=metric=acu", "acu"),
        ("--folds=a/x.csv --set=blend.outside.b.oof=b/x.csv --dataset=me/extra", "Rename one"),
        ("--resume=no-user", "USER/NAME"),
        ("--hours=12", "at most 11.75"),
        ("--set=metric=own-12ab.pickle:own", "--set metric=mine.py:own"),
        ("--output=runs/first", "belongs to another run"),
    ],
)
def test_what_cannot_work_is_not_pushed(kaggle, swapstack, make_run, write, arguments, reason):
    make_run()
    write("broken.py", "def add_features(frame:\n")
    write("large.py", "#" * notebook.MAX_BYTES)
    result = swapstack("push", *arguments.split())
    assert result.status == 2 and reason in result.said
    assert kaggle.calls == []


@pytest.mark.parametrize(
    ("top", "body", "status"),
    [
        ("", "pd.read_csv('input/stores.csv')", 2),
        ("STORES = pd.read_parquet(Path(__file__).parent / 'stores.parquet')", "STORES", 2),
        ("from tools import stores as table", "table()", 2),
        ("", "open('lookup').read()", 2),
        ("", "pd.read_csv(f'https://example.invalid/{frame.name}.csv')", 2),
        ("import tools", "tools.doubled(frame)", 0),
        ("", "pd.read_csv(Path('/kaggle/input/extra') / 'stores.csv')", 0),
        ("", "pd.read_csv(io.StringIO('a,b')).to_csv('debug.csv')", 0),
        ("", "open('log.txt', 'a')", 0),
        ("if __name__ == '__main__': pd.read_csv('train.csv')", "frame", 0),
    ],
)
def test_features_that_read_local_data_are_not_pushed(swapstack, write, top, body, status):
    write("lookup", "")
    write("tools.py", "def stores(): return pd.read_csv('stores.csv')\ndef doubled(x): return x")
    write("features.py", f"{top}\ndef add_features(frame): return {body}")
    result = swapstack("push", "--dry-run", "--set=features=features.py")
    assert result.status == status and ("carries no data" in result.said) == bool(status)

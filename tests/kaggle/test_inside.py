from pathlib import Path

import pytest

from swapstack import machine
from swapstack.config.load import Options
from swapstack.errors import InputError
from swapstack.kaggle import inside

PORTO = "porto-seguro-safe-driver-prediction"


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "input").mkdir()
    (tmp_path / "working").mkdir()
    monkeypatch.chdir(tmp_path / "working")
    return tmp_path


def test_a_notebook_is_told_by_its_folders(root, monkeypatch):
    assert machine.on_kaggle()
    monkeypatch.chdir(root)
    assert not machine.on_kaggle()


@pytest.mark.parametrize("layout", [PORTO, f"competitions/{PORTO}"])
def test_finds_the_competition_in_either_layout(root, write, layout):
    write(root / "input" / "another" / "train.csv", "")
    train = write(root / "input" / layout / "train.csv", "")
    assert inside.adapt(Options()) == Options(
        input=train.parent,
        output=root / "working/runs/standard",
        submission=root / "working/submission.csv",
    )
    given = Options(input=Path("a"), output=Path("b"), submission=Path("c"))
    assert inside.adapt(given) == given


def test_never_guesses_at_the_data(root, write):
    write(root / "input/another/train.csv", "")
    with pytest.raises(InputError, match="Add Input"):
        inside.adapt(Options())
    assert inside.adapt(Options(set=["slug="])).input == root / "input/another"
    write(root / "input/third/train.csv", "")
    with pytest.raises(InputError, match="Give --input"):
        inside.adapt(Options(set=["slug="]))


def test_takes_up_earlier_work_that_fit(root, write, monkeypatch):
    for name in ["a.pickle", "b.checkpoint", "c.checkpoint", ".d.partial"]:
        write(root / "input/earlier/runs/full/models" / name, "old")
    write(root / "input/notebooks/me/other/runs/full/predictions/a.npz", "scores")
    models = write("runs/demo-quick/models/c.checkpoint", "new").parent
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Attach only"):
        patch.setattr(inside, "WORKING_BYTES", 8)
        inside.adapt(Options(demo=True))
    assert inside.adapt(Options(demo=True)).submission.name == "demo-submission.csv"
    assert Path("runs/demo-quick/predictions/a.npz").read_text() == "scores"
    assert {path.name: path.read_text() for path in models.iterdir()} == {
        "a.pickle": "old",
        "b.checkpoint": "old",
        "c.checkpoint": "new",
    }

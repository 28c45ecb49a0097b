import io
import zipfile
from pathlib import Path

import pytest

from .standin import contents


def zipped(**tables):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in tables.items():
            archive.writestr(f"{name}.csv", text)
    return buffer.getvalue()


def test_unpacks_and_keeps_a_different_earlier_file(kaggle, swapstack, write):
    kaggle.files["archive.zip"] = zipped(train="new", test="same", sample_submission="sample")
    write("input/train.csv", "edited")
    write("input/test.csv", "same")
    assert swapstack("download").status == 0
    found = {str(name): Path("input", name).read_text() for name in contents(Path("input"))}
    [kept] = Path("input").glob("earlier-*")
    assert found == {
        "train.csv": "new",
        "test.csv": "same",
        "sample_submission.csv": "sample",
        f"{kept.name}/train.csv": "edited",
    }


@pytest.mark.parametrize(
    "broken",
    [zipped(a="new", train="new")[:-30], zipped(a="new", train="rows").replace(b"rows", b"r0ws")],
    ids=["cut short", "second file corrupt"],
)
def test_a_broken_download_changes_nothing(kaggle, swapstack, write, broken):
    kaggle.files["archive.zip"] = broken
    good = write("input/train.csv", "good")
    result = swapstack("download")
    assert result.status == 1 and "not a whole zip" in result.said
    assert list(Path("input").iterdir()) == [good] and good.read_text() == "good"


@pytest.mark.parametrize(
    ("status", "cure"),
    [
        (403, "https://www.kaggle.com/competitions/titanic/rules"),
        (401, "kaggle auth login"),
        (404, "cannot find 'titanic'"),
    ],
)
def test_a_refusal_names_its_cure(kaggle, swapstack, status, cure):
    kaggle.answers["DownloadDataFiles"] = status
    result = swapstack("download", "titanic")
    assert result.status == 2 and cure in result.said


def test_without_credentials(kaggle, swapstack, monkeypatch):
    monkeypatch.delenv("KAGGLE_USERNAME")
    monkeypatch.delenv("KAGGLE_KEY")
    result = swapstack("download")
    assert result.status == 2 and "KAGGLE_API_TOKEN" in result.said
    assert kaggle.calls == []


def test_a_slug_is_never_a_path(kaggle, swapstack):
    result = swapstack("download", "../titanic")
    assert result.status == 2 and "names no competition" in result.said
    assert kaggle.calls == []

"""The examples in the docs run, and the docs keep up with the code."""

import re
import shlex
from pathlib import Path

from tables import rows, scores, table, write

from swapstack.cli import main
from swapstack.config.load import flatten
from swapstack.config.settings import Config


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_a_new_competition_goes_from_files_to_a_submission(repository):
    page = repository / "docs/new-competition.md"
    test = rows(50, seed=1).drop(columns="y")
    write(rows(400), test)
    Path("features.py").write_text(*blocks(page, "python"))
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    assert table("submissions/first.csv")["id"].equals(test["id"])
    assert table("new.csv")["id"].equals(test["id"])
    assert "size_per_room" in Path("runs/second/model.json").read_text()
    assert scores("runs/second")["mate"] == scores("runs/first")["blend"] > 0.8


def test_the_python_examples_hold(repository):
    examples = blocks(repository / "docs/python.md", "python")
    assert examples
    for example in examples:
        exec(example, {})


def test_every_setting_is_explained(repository):
    page = (repository / "docs/settings.md").read_text()
    explained = set(re.findall(r"`([\w.]+)`", page))
    assert {key.rpartition(".")[2] for key in flatten(Config().model_dump())} <= explained


def test_links_lead_somewhere(repository):
    for page in [repository / "README.md", *repository.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"

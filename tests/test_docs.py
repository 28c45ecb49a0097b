"""The examples in the docs run, and the docs keep up with the code."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from tables import TINY, competition, rows, run, scores, table, write

from swapstack.cli import main
from swapstack.config.load import flatten
from swapstack.config.settings import Config
from swapstack.kinds import KINDS, NOT_SETTINGS, SHARED, built_in


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def add_settings(lines):
    file = Path("input/competition.toml")
    file.write_text(lines + file.read_text())


def test_a_competition_goes_from_files_to_a_final_blend(repository, capsys):
    pytest.importorskip("optuna")
    page = repository / "docs/new-competition.md"
    test = rows(50, seed=1).drop(columns="y")
    write(rows(400), test)
    rows(100, seed=2).drop(columns="id").to_csv("original.csv", index=False)
    Path("features.py").write_text(*blocks(page, "python"))
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        assert (
            main(
                shlex.split(
                    line.replace("--preset quick", shlex.join(TINY)).replace(
                        "folds.count=3", "folds.count=5"
                    )
                )[1:]
            )
            == 0
        ), line
    assert table("submissions/final.csv")["id"].equals(test["id"])
    assert Path("new.csv").read_bytes() == Path("submissions/features.csv").read_bytes()
    assert "size_per_room" in Path("runs/features/importance.csv").read_text()
    assert scores("runs/final")["ridge.ridge"] == scores("runs/ridge")["ridge"] > 0.7
    assert scores("runs/first/earlier/1") != scores("runs/first")
    assert "[lightgbm]" in capsys.readouterr().out


def test_learners_of_ones_own_are_resumed_packed_and_used_by_predict(repository, monkeypatch):
    page = repository / "docs/learners.md"
    competition("multiclass")
    add_settings('slug = "titanic"\n' + blocks(page, "toml")[0])
    Path("input/mine.py").write_text(blocks(page, "python")[0])

    command = [sys.executable, "-m", "swapstack", "run", *TINY, "--output", "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "mine, fold 0" in line)
        process.kill()
    kept = {path: path.stat().st_mtime_ns for path in Path("run/predictions").glob("*.npz")}
    assert run() == 0
    assert len(kept) >= 4 and all(path.stat().st_mtime_ns == kept[path] for path in kept)
    assert list(scores()) == ["lightgbm", "deep", "ridge", "mine", "blend"]
    assert max(scores().values()) < 1  # guessing gives 1.09

    assert main(["push", "--dry-run", "--output", "pushed"]) == 0
    assert "class Model" in Path("pushed/notebook/script.py").read_text()
    shutil.move("input/test.csv", "new.csv")
    shutil.rmtree("input")
    predict = ["predict", "new.csv", "--output", "run", "--submission", "out.csv"]
    subprocess.run([sys.executable, "-m", "swapstack", *predict], check=True)
    assert Path("out.csv").read_bytes() == Path("run/submission.csv").read_bytes()


def test_the_other_recipes_for_learners_run(repository):
    pytest.importorskip("optuna")
    competition()
    recipes = blocks(repository / "docs/learners.md", "toml")[2:]
    add_settings("".join(recipes + blocks(repository / "docs/stages.md", "toml")[1:]))
    assert run("--set", "dae_net.epochs=10") == 0
    assert scores()["dae_net"] > 0.8
    assert "target mean by colour & shop" in Path("run/importance.csv").read_text().replace(
        "shop & colour", "colour & shop"
    )
    assert main(["tune", "ridge", "--trials", "2"]) == 0


def test_the_python_examples_hold(repository):
    pytest.importorskip("optuna")
    examples, namespace = blocks(repository / "docs/python.md", "python"), {}
    assert examples
    for example in examples:
        exec(example, namespace)


def test_a_stage_of_ones_own_and_the_choice_of_columns_run(repository):
    page = repository / "docs/stages.md"
    competition()
    Path("input/mine.py").write_text(*blocks(page, "python"))
    plain = Path("input/competition.toml").read_text()
    add_settings(blocks(page, "toml")[0])
    assert run() == 0
    assert "shop_spread" in Path("run/importance.csv").read_text()

    Path("input/competition.toml").write_text(plain)
    add_settings(blocks(repository / "docs/learners.md", "toml")[1])
    assert run("--set", "trees.max_iter=30", output="chosen") == 0
    assert min(scores("chosen").values()) > 0.75


def test_a_built_in_kind_is_one_file_and_one_line(repository):
    package = Path(shutil.copytree(repository / "src/swapstack", "copy/swapstack")).resolve()
    (package / "learners/mlp.py").write_text(blocks(repository / "docs/learners.md", "python")[-1])
    line = 'KINDS = {\n    "mlp": "learners.mlp:Mlp",'
    (package / "kinds.py").write_text((package / "kinds.py").read_text().replace("KINDS = {", line))
    competition()
    settings = ["--set", "learners=['mlp']", "--set", "mlp={hidden=[16], learning_rate=0.02}"]
    command = [sys.executable, "-m", "swapstack", "run", *TINY, *settings, "--output", "run"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(package.parent)})
    assert scores()["mlp"] > 0.8


def test_the_notebook_goes_from_the_files_to_a_blend_and_a_plot(repository, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    train, test = rows(300).rename(columns={"y": "target"}), rows(40, seed=1).drop(columns="y")
    write(train, test)
    notebook = {"__name__": "__main__"}
    for cell in json.loads((repository / "notebooks/quickstart.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), notebook)
            notebook["shared"] |= {"folds": {"count": 2}, "dae": {"hidden": [32], "epochs": 3}}
    assert len(table("submission.csv")) == 40
    assert notebook["final"].scores.loc["blend", "score"] > 0.8
    assert len(notebook["plt"].gca().collections[0].get_offsets()) == 300


def test_every_setting_is_explained(repository):
    def explained(page):
        words = re.findall(r"`([\w.]+)`", (repository / "docs" / page).read_text())
        return {part for word in words for part in word.split(".")}

    shared = {key.rpartition(".")[2] for key in flatten(Config().model_dump())}
    assert shared <= explained("settings.md")
    own = {field.name for kind in KINDS for field in fields(built_in(kind))}
    assert own - {*NOT_SETTINGS, *SHARED} <= explained("learners.md") | explained("stages.md")


def test_links_lead_somewhere(repository):
    for page in [repository / "README.md", *repository.glob("docs/*.md")]:
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in slugs, f"{page.name}: {link}#{anchor}"

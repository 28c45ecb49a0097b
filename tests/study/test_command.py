import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from swapstack.study import cli, sweep

TINY = "--epochs 1 --width 4 --latent 8"
ODD = "<b>$a_{$</b>"


def results(folder):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads((folder / "study.json").read_text(), parse_constant=refuse)


def test_the_whole_study(study, write, tables, capsys):
    pytest.importorskip("umap")
    series, outcomes = write(
        tables[0].rename(columns={"rare": ODD}), tables[1].rename(columns={"died": "<i>"})
    )
    options = f"{TINY} --splits 2 --samples 80 --target <i> days --static ward"
    options += " --configurations macro missforest"
    folder = study(options, "--series", series, "--outcomes", outcomes)
    found, page = results(folder), (folder / "study.html").read_text()

    assert list(found["reconstruction"]) == ["macro", "missforest"]
    assert set(found["reconstruction"]["macro"]) == {"pulse", ODD, "score", "tube", "ward"}
    assert [name for name, v in found["variables"].items() if v["sparse"]] == [ODD]
    assert np.shape(found["umap"]["macro"]["points"]) == (16, 2)
    assert np.shape(found["correlations"]["macro"]) == (5, 5)
    for key in ("sparse_error", "kernel/<i>", "trees_with_latent/days", "wasserstein"):
        assert len(found["measures"][key]["by_split"]["missforest"]) == 2
    best = found["measures"]["error"]["ranking"][0]
    assert f"{best} did best" in capsys.readouterr().out
    assert page.index(f"{best} did best") < page.index("<table>")
    assert page.count("<img") == 4
    assert "<i>" not in page and "&lt;i&gt;" in page
    assert {library["num_threads"] for library in threadpool_info()} == {1}  # as conftest.py set


def test_work_is_reused_only_for_the_same_data_and_settings(study, write, tables, monkeypatch):
    fits, real = [], sweep.Fit
    monkeypatch.setattr(sweep, "Fit", lambda *args: fits.append(args) or real(*args))

    def run(options, output="out", **changed):
        series, outcomes = write(**changed)
        fits.clear()
        options = f"{TINY} --target died --steps reconstruction --configurations macro {options}"
        folder = study(options, "--series", series, "--outcomes", outcomes, output=output)
        return len(fits), results(folder)

    assert run("--splits 1")[0] == 1
    count, resumed = run("--splits 2")
    assert count == 1
    assert run("--splits 2") == (0, resumed)
    assert run("--splits 2", output="fresh") == (2, resumed)
    assert run("--splits 1 --mask none")[0] == 1
    assert run("--splits 1", series=tables[0].assign(pulse=tables[0].pulse + 1))[0] == 1


def test_a_competition_table(study, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    table = pd.DataFrame(
        {
            "x": x.round(3),
            "holed": np.where(random.random(200) < 0.3, x, np.nan).round(3),
            "colour": random.choice(["red", "blue", "green", ""], 200),
            "shop": np.arange(200) // 5,
            "size": pd.cut(x, [-9, -0.5, 0.5, 9], labels=["s", "m", "l"]),
        }
    )
    table.to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "competition.toml").write_text(
        'target = "size"\ntask = "multiclass"\nmetric = "logloss"\n'
        '[folds]\nkind = "group"\nby = "shop"\n[columns]\ndrop = ["shop"]\n'
    )
    options = "--epochs 3 --splits 1 --configurations macro micro"
    options += " --steps reconstruction downstream synthetic"
    found = results(study(options, "--input", tmp_path))
    assert set(found["variables"]) == {"x", "holed", "colour"}
    assert found["reconstruction"]["macro"] == found["reconstruction"]["micro"]
    assert found["measures"]["blend/size"]["mean"]["no latent"] > 0.9
    assert found["class_ratio_gap"]["macro"]["colour"] < 0.5


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--series a.csv --target died", "--series, --outcomes and --target together"),
        ("--steps umap", 'pip install ".[study]"'),
        ("--steps downstream umpa", "'umpa'"),
        ("--splits 0", "--splits"),
    ],
)
def test_bad_options_say_what_to_do(study, monkeypatch, capsys, options, reason):
    monkeypatch.setattr(cli, "find_spec", lambda name: None)
    study(options, status=2)
    assert reason in capsys.readouterr().err


def test_the_options_import_nothing_heavy():
    code = "import sys, swapstack.study.cli; print({'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

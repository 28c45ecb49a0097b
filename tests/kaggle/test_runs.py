import re


def table(said):
    return {name: cells for name, *cells in (re.split("  +", line) for line in said.splitlines())}


def test_lists_what_differs_and_no_more(kaggle, swapstack, make_run, write):
    assert "no runs" in swapstack("runs").said
    make_run("runs/a", score=0.25, seed=7)
    make_run("runs/b", score=0.26, seed=7, set=["folds.count=3"])
    make_run("runs/c", score=None, seed=7, demo=True)
    (make_run("runs/d", seed=7) / "summary.json").unlink()
    write(make_run("runs/e") / "summary.json", "{")
    result = swapstack("runs")
    rows = table(result.said)
    assert rows["a"] == ["cv gini 0.25000", "-", "-", "preset=standard"]
    assert rows["b"] == ["cv gini 0.26000", "-", "-", "preset=standard folds.count=3"]
    assert rows["c"] == ["cv gini unknown (demo)", "-", "-", "preset=quick"]
    assert rows["d"][0] == "not finished"
    assert result.status == 0 and "runs/e/summary.json is damaged" in result.said
    assert kaggle.calls == []


def test_runs_are_compared_with_those_on_the_same_data(swapstack, write):
    write("runs/a/config.toml", 'input = "/data/sales"\ntarget = "sold"\nseed = 1')
    write("runs/b/config.toml", 'input = "/data/sales"\ntarget = "sold"\nseed = 2')
    write("runs/c/config.toml", 'input = "/data/cover"\ntarget = "kind"\nseed = 3')
    rows = table(swapstack("runs").said)
    assert [rows[name][-1] for name in "abc"] == [
        "input=sales seed=1",
        "input=sales seed=2",
        "input=cover",
    ]


def test_scores_come_from_kaggle_and_belong_to_one_file(kaggle, swapstack, make_run):
    make_run()
    swapstack("submit", "--again", "--wait=0")
    assert table(swapstack("runs").said)["first"][1:] == ["pending", "-"]
    kaggle.verdict["privateScore"] = "0.28900"
    swapstack("runs", "--refresh")
    assert table(swapstack("runs").said)["first"][1:] == ["0.28100", "0.28900"]
    make_run(submission="id,target\n007,1\n8,1\n9,1\n")
    assert table(swapstack("runs").said)["first"][1:] == ["-", "-"]

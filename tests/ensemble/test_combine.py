import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import finished, predictions, table

from swapstack.config.load import Options
from swapstack.errors import InputError
from swapstack.runs.combine import combine
from swapstack.runs.compare import compare
from swapstack.runs.listing import list_runs
from swapstack.runs.summary import read_summary

pytestmark = pytest.mark.usefixtures("without_plots")
A, B, MATE, NEW = (Path("runs", name) for name in ("a", "b", "mate", "new"))


def backwards(p):
    oof, test = ({name: own[::-1] for name, own in both.items()} for both in (p.oof, p.test))
    return replace(
        p,
        ids=p.ids[::-1],
        y=p.y[::-1],
        fold=3 - p.fold[::-1],
        test_ids=p.test_ids[::-1],
        oof=oof,
        test=test,
    )


def teammate(source, change_oof=lambda t: t, change_test=lambda t: t):
    MATE.mkdir()
    change_oof(table(source / "oof.csv")).to_csv(MATE / "oof.csv", index=False)
    change_test(table(source / "test.csv")).to_csv(MATE / "test.csv", index=False)


def test_runs_blend_on_equal_terms_in_any_row_order_and_again():
    finished(A, predictions({"x": 1, "y": 3}))
    finished(B, backwards(predictions({"x": 1}, seed=2)))
    teammate(A)
    before = {path: path.read_bytes() for path in Path("runs").rglob("*.*")}
    combine([A, B, MATE], NEW, Options())
    summary = read_summary(NEW)
    assert list(summary.weights) == ["a.x", "a.y", "b.x", "mate_x", "mate_y"]
    assert summary.weights["a.x"] == summary.weights["mate_x"] > summary.weights["a.y"]
    assert summary.models["b.x"].score == pytest.approx(read_summary(B).models["x"].score)
    assert compare(str(NEW), f"{A}:y").verdict == f"{NEW} is better."
    assert before == {path: path.read_bytes() for path in before}
    assert Path("submissions/new.csv").read_bytes() == (NEW / "submission.csv").read_bytes()

    combine([NEW, B], Path("again"), Options())
    np.testing.assert_allclose(table("again/test.csv").blend, table(NEW / "test.csv").blend)
    with pytest.raises(InputError, match="would change"):
        combine([A, B], A, Options())


@pytest.mark.parametrize(
    ("change_oof", "change_test", "cause"),
    [
        (lambda t: t.assign(fold=np.arange(1000) // 250), None, "other folds"),
        (lambda t: t.assign(target=t.target + 1), None, "another target"),
        (lambda t: t.assign(x=t.target), None, "the target itself"),
        (lambda t: t.assign(x=0.99 * t.target + 0.01 * t.x), None, "the target itself"),
        (lambda t: t.assign(x=np.log(t.x)), lambda t: t.assign(x=np.log(t.x)), "than the target"),
        (lambda t: t[1:], None, "lacks 1 ids"),
        (lambda t: t.assign(x=t.x.where(t.index > 0)), None, "a number in every row"),
        (None, lambda t: t.assign(x=np.log(t.x)), "another scale than its out-of-fold"),
        (None, lambda t: t.assign(x=t.x + 1.7 * t.x.std()), "another scale than its out-of-fold"),
        (None, lambda t: t.assign(x=19 + (t.x - 19) * 3.4), "another scale than its out-of-fold"),
        (None, lambda t: t.assign(x=19 + (t.x - 19) / 3.4), "another scale than its out-of-fold"),
        (None, lambda t: t.assign(x=t.x.to_numpy()[::-1]), "not on the test rows"),
    ],
)
def test_a_faulty_member_stops_the_blend(change_oof, change_test, cause):
    finished(A, predictions({"x": 0.5}, "regression", "rmse"))
    teammate(A, change_oof or (lambda t: t), change_test or (lambda t: t))
    with pytest.raises(InputError, match=cause):
        combine([A, MATE], NEW, Options())
    assert not (NEW / "summary.json").exists()


def test_drift_that_every_member_shows_is_no_fault():
    for seed, folder in enumerate([A, B]):
        p = predictions({"x": 0.5}, "regression", "rmse", seed=seed + 1)
        finished(folder, replace(p, test={"x": p.test["x"] + 10}))
    combine([A, B], NEW, Options())
    assert table(NEW / "submission.csv").y0.mean() == pytest.approx(29, abs=0.5)


def test_other_folds_stop_a_blend_and_are_flagged_by_compare_and_the_list():
    p = predictions({"x": 1})
    finished(A, p)
    finished(B, replace(p, fold=np.arange(1000) // 250))
    finished("runs/c", backwards(p))
    with pytest.raises(InputError, match="other folds"):
        combine([A, B], NEW, Options())
    assert "folds differ" in str(compare(str(A), str(B)))
    assert list_runs(Path("runs")).query("other_folds").run.tolist() == ["b"]


def test_compare_knows_the_metrics_direction_and_the_noise():
    summary = finished(A, predictions({"x": 0.5, "y": 0.5, "z": 1}, "regression", "rmse"))
    found = compare(f"{A}:z", f"{A}:x")
    assert found.difference == pytest.approx(summary.models["z"].score - summary.models["x"].score)
    assert found.interval[0] > 0 and found.verdict == f"{A}:x is better."
    assert "within the noise" in compare(f"{A}:x", f"{A}:y").verdict
    with pytest.raises(InputError, match="It has x, y, z, blend"):
        compare(f"{A}:w", str(A))


def test_a_runs_own_metric_is_never_taken_from_its_folder():
    (A / "code").mkdir(parents=True)
    (A / "code/mine.py").write_text("def own(y, p): return abs(y - p).mean()")
    shutil.copy(A / "code/mine.py", "copy.py")
    summary = finished(A, predictions({"x": 1, "y": 2}, metric=f"{A}/code/mine.py:own"))
    (A / "code/mine.py").write_text("raise SystemExit")
    with pytest.raises(InputError, match="--metric"):
        compare(f"{A}:x", f"{A}:y")
    with pytest.raises(InputError, match="--set metric"):
        combine([A], NEW, Options())
    assert compare(f"{A}:x", f"{A}:y", "copy.py:own").score_a == summary.models["x"].score
    assert list_runs(Path("runs")).metric.tolist() == ["mine.py:own"]


def test_the_list_puts_the_best_first_and_shows_what_differs():
    finished(A, predictions({"x": 2}, metric="logloss"), code={"features.py": "11111111"})
    finished(B, predictions({"x": 0.5}, metric="logloss"), code={"features.py": "22222222"}, seed=3)
    finished(A / "earlier/1", predictions({"x": 1}, metric="logloss"))
    runs = list_runs(Path("runs"))
    assert runs.run.tolist() == ["b", "a/earlier/1", "a"]
    assert runs.differences.tolist() == [
        "seed=3 code:features.py=22222222",
        "",
        "code:features.py=11111111",
    ]


def test_an_earlier_run_is_named_by_its_folder_and_a_frame_is_refused_briefly():
    finished(A / "earlier/1", predictions({"x": 1}))
    finished(A, predictions({"x": 1}, seed=2))
    combine([A / "earlier/1", A], NEW, Options())
    assert list(read_summary(NEW).weights) == ["a-earlier-1.x", "a.x"]
    with pytest.raises(InputError, match=r"^`blend` takes runs or folders, and not a DataFrame"):
        combine([A, table(A / "oof.csv")], NEW, Options())


@pytest.mark.parametrize(
    ("change_oof", "change_test", "cause"),
    [
        (lambda t: t.assign(x=0.9 * (t.target == "Yes") + 0.1 * t.x), None, "the target itself"),
        (lambda t: t.assign(x=2 * t.x), None, "a probability in every row"),
        (None, lambda t: t.assign(x=1 - t.x), "another scale|not on the test rows"),
    ],
)
def test_faulty_probabilities_stop_the_blend(change_oof, change_test, cause):
    finished(A, predictions({"x": 0.5}))
    teammate(A, change_oof or (lambda t: t), change_test or (lambda t: t))
    with pytest.raises(InputError, match=cause):
        combine([A, MATE], NEW, Options())


def test_constant_baselines_join_a_blend():
    p = predictions({"x": 0.5}, "regression", "rmse")
    finished(A, p)
    means = {"mean": 19 + 0.01 * p.fold[:, None]}
    for folder in (B, MATE):
        finished(folder, replace(p, oof=means, test={"mean": np.full((200, 1), 19.015)}))
    combine([A, B, MATE], NEW, Options())
    combine([B, MATE], Path("only"), Options())
    assert read_summary(NEW).weights["a.x"] > 0.8

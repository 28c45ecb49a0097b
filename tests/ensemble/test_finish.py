from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import finished, predictions, table
from sklearn.metrics import f1_score, roc_auc_score

from swapstack.config.settings import Config, Outside
from swapstack.errors import InputError
from swapstack.runs.answers import answer, read_predictions
from swapstack.table.submission import read_form, to_csv
from swapstack.task.decision import Decision

RUN = Path("run")


@pytest.mark.parametrize(
    ("kind", "metric", "targets", "header"),
    [
        ("binary", "auc", 1, ["y0"]),
        ("binary", "mcc", 2, ["y0", "y1"]),
        ("multiclass", "logloss", 1, ["007", "NA", "a,  b"]),
        ("multiclass", "map@2", 1, ["y0"]),
        ("multiclass", "f1_macro", 1, ["y0"]),
        ("regression", "rmsle", 2, ["y0", "y1"]),
        ("regression", "qwk", 1, ["y0"]),
    ],
)
def test_a_run_reads_back_exactly_and_answers_as_it_submitted(kind, metric, targets, header):
    p = predictions({"a": 0.5, "b": 1}, kind, metric, 300, targets)
    p = replace(p, weight=np.linspace(1, 2, 300))
    p.fold[:20] = -1
    for own in p.oof.values():
        own[:20] = np.nan
    finished(RUN, p)
    again = read_predictions(RUN).renamed({"a": "a", "b": "b"})
    for field in ("ids", "y", "weight", "fold", "test_ids"):
        np.testing.assert_array_equal(getattr(again, field), getattr(p, field))
    np.testing.assert_equal((again.oof, again.test), (p.oof, p.test))
    answers = answer(RUN, p.test_ids, p.test, {})
    assert list(answers) == ["key", *header]
    assert to_csv(answers) == (RUN / "submission.csv").read_bytes()


def test_scores_are_weighted_and_leave_out_unscored_rows():
    p = replace(predictions({"a": 0.5, "b": 1}), weight=np.linspace(0, 5, 1000))
    p.fold[:300] = -1
    summary, oof = finished(RUN, p), pd.read_csv(RUN / "oof.csv").dropna()
    assert len(oof) == 700
    for name in ("a", "blend"):
        right = roc_auc_score(oof.target == "Yes", oof[name], sample_weight=oof.weight)
        assert summary.models[name].score == pytest.approx(right)


def test_the_fitted_threshold_beats_a_half_and_reaches_the_submission():
    p = predictions({"a": 0.1}, metric="f1", rows=5000)
    p = replace(p, oof={"a": p.oof["a"] / 2}, test={"a": p.test["a"] / 2})
    assert finished(RUN, p).models["blend"].score > 0.6 > f1_score(p.y, p.oof["a"] > 0.5)
    chosen = table(RUN / "submission.csv").y0 == "Yes"
    assert 0.12 < p.test["a"][~chosen].max() < p.test["a"][chosen].min() < 0.22


def test_the_top_k_share_a_cell():
    p = predictions({"a": 1}, "multiclass", "map@2")
    p.test["a"][0] = [0.3, 0.1, 0.6]
    finished(RUN, p)
    assert table(RUN / "submission.csv").y0[0] == "a,  b 007"


def submitted(sample, targets=1, id="key"):
    p = predictions({}, targets=targets)
    Path("input").mkdir()
    Path("input/sample_submission.csv").write_text(sample)
    ids, test = pd.Index(["7", "8"], name="key"), np.array([[0.25, 0.5], [0.75, 1]])[:, :targets]
    form = read_form(Config(id=id), p.task, ids)
    return to_csv(form.submission(ids, test, p.task, Decision())).decode()


@pytest.mark.parametrize(
    ("sample", "options", "right"),
    [
        ("key,p\n8,0\n7,0\n", {}, "key,p\n8,0.75\n7,0.25\n"),
        ("id,p\n8,0\n7,0\n", {"id": ""}, "id,p\n8,0.75\n7,0.25\n"),
        ("id,p\n1,0\n2,0\n", {"id": ""}, "id,p\n1,0.25\n2,0.75\n"),
        ("key,no\n7,0\n8,0\n", {}, "key,no\n7,0.75\n8,0.25\n"),
        ("key,y1,y0\n7,0,0\n8,0,0\n", {"targets": 2}, "key,y1,y0\n7,0.5,0.25\n8,1,0.75\n"),
    ],
)
def test_the_sample_gives_the_order_and_each_columns_meaning(sample, options, right):
    assert submitted(sample, **options) == right


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ("key\n7\n8\n", "only the id column"),
        ("key,p\n7,0\n9,0\n", "lists the id '9'"),
        ("key,p\n7,0\n", "has 1 rows"),
        ("key,p,q\n7,0,0\n8,0,0\n", "does not suit"),
    ],
)
def test_a_sample_that_cannot_be_filled_is_refused(sample, cause):
    with pytest.raises(InputError, match=cause):
        submitted(sample)


def test_outside_predictions_join_by_id_and_are_needed_for_new_rows():
    mate = predictions({"p": 0.2}, seed=2)
    for file, ids, own in [("o.csv", mate.ids, mate.oof), ("t.csv", mate.test_ids, mate.test)]:
        pd.DataFrame({"key": ids, "p": own["p"][:, 0]})[::-1].to_csv(
            file, index=False, sep=";", decimal=","
        )
    p, outside = predictions({"a": 1.5}), {"mate": Outside(oof="o.csv", test="t.csv")}
    assert finished(RUN, p, blend={"outside": outside}).weights["mate"] > 0.7
    assert to_csv(answer(RUN, p.test_ids, p.test, outside)) == (RUN / "submission.csv").read_bytes()
    with pytest.raises(InputError, match=r"blend\.outside\.mate\.test=FILE"):
        answer(RUN, p.ids[:200], p.test, outside)


def test_the_report_names_the_worst_row_and_keeps_names_as_text():
    p = predictions({"a": 0.5}, "regression", "rmse")
    p.y[17] = 999
    RUN.mkdir()
    (RUN / "drift.csv").write_text("column,drift\n<script>x</script>,0.75\nNA,0.5\n")
    finished(RUN, p)
    page = (RUN / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;x" in page and ">NA<" in page
    assert "<tr><td>017</td><td>1</td><td>999</td>" in page


def test_the_plots_keep_names_as_text():
    p = predictions({"_a": 0.5}, "multiclass", "logloss")
    p.task.targets[0].classes = ["$1 or $2", "<b>猫", "_rare"]
    RUN.mkdir()
    (RUN / "curves.csv").write_text("learner,fold,step,loss\n_a,0,1,0.5\n_a,0,2,0.4\ndae,,1,3\n")
    finished(RUN, p)
    page = (RUN / "report.html").read_text("utf-8")
    assert all(f">{text}</text>" in page for text in ("$1 or $2", "&lt;b&gt;猫", "_a", "dae"))
    assert "<b>猫" not in page


def test_a_run_without_test_rows_reads_back():
    p = predictions({"a": 0.5})
    finished(RUN, replace(p, test_ids=p.test_ids[:0], test={"a": p.test["a"][:0]}))
    assert read_predictions(RUN).test["a"].shape == (0, 1)

"""`swapstack compare`: whether one run or learner is better than another, on the same rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from swapstack.config.load import Options, anchored, competition_file, read_toml
from swapstack.ensemble.checks import same_targets
from swapstack.ensemble.crossfit import decide_folds
from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError, suggest
from swapstack.runs.answers import read_predictions
from swapstack.runs.summary import read_summary
from swapstack.task.gain import Gain, paired_gain
from swapstack.task.metrics import check_metric, is_custom, short_name, shown_name


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    metric: str
    score_a: float
    score_b: float
    gain: Gain  # of a over b
    same_folds: bool

    @property
    def difference(self) -> float:
        return self.score_a - self.score_b

    @property
    def interval(self) -> tuple[float, float]:
        return self.difference - self.gain.margin, self.difference + self.gain.margin

    @property
    def verdict(self) -> str:
        if self.gain.verdict not in ("better", "worse"):
            return "The difference is within the noise: these rows cannot tell them apart."
        return f"{self.a if self.gain.value > 0 else self.b} is better."

    def __str__(self) -> str:
        width = max(len(self.a), len(self.b), len("difference"))
        low, high = self.interval
        lines = [
            f"{self.a:<{width}}  {self.metric} {self.score_a:.5f}",
            f"{self.b:<{width}}  {self.metric} {self.score_b:.5f}",
            f"{'difference':<{width}}  {self.difference:+.5f} "
            f"(95% paired interval {low:+.5f} to {high:+.5f})",
            self.verdict,
        ]
        if not self.same_folds:
            lines.append("Their folds differ, so some of the difference may come from the folds.")
        return "\n".join(lines)


def compare(a: str, b: str, metric: str = "") -> Comparison:
    """A's score less B's, on the rows that both scored. Each is RUN, or RUN:LEARNER."""
    folder_a, model_a = _place(a)
    folder_b, model_b = _place(b)
    chosen = anchored({"metric": metric}, Path.cwd())["metric"]
    metric = shared_metric([folder_a, folder_b], chosen, Options())
    first = read_predictions(folder_a, metric)
    check_metric(first.task.kind, metric)
    second = first if folder_b == folder_a else read_predictions(folder_b, metric)
    second = second.in_order_of(first)
    same_targets(second, first)

    ours = _decided(first, model_a)
    theirs = _decided(second, model_b)
    rows = np.intersect1d(first.scored, second.scored)
    gain = paired_gain(first.task, first.y[rows], ours[rows], theirs[rows], first.weight_of(rows))
    return Comparison(
        a=a,
        b=b,
        metric=shown_name(metric),
        score_a=first.score(ours, rows),
        score_b=first.score(theirs, rows),
        gain=gain,
        same_folds=first.folds_hash() == second.folds_hash(),
    )


def shared_metric(folders: list[Path], chosen: str, options: Options) -> str:
    """The runs' metric. A function comes from the user's own settings, never from a run's copy."""
    if chosen:
        return chosen
    names = sorted({read_summary(folder).metric for folder in folders})
    cure = "`--metric` for compare, `--set metric=` for blend, or `metric=` from Python"
    if len(names) > 1:
        raise InputError(f"The runs were scored by {' and '.join(names)}. Choose one: {cure}.")
    if not is_custom(names[0]):
        return names[0]
    file = competition_file(options)
    own = anchored(read_toml(file), file.parent).get("metric", "")
    if short_name(own) != names[0]:
        raise InputError(
            f"{folders[0]} was scored by {shown_name(names[0])}, and code in a run folder is never "
            f"run for this. Name your own copy, as FILE.py:FUNCTION: {cure}."
        )
    return own


def _place(text: str) -> tuple[Path, str]:
    """The run folder, and the model in it."""
    if Path(text).is_dir() or ":" not in text:
        return Path(text), "blend"
    folder, _, model = text.rpartition(":")
    return Path(folder), model


def _decided(p: Predictions, model: str) -> np.ndarray:
    if model not in p.oof:
        raise InputError(
            f"{p.source} has no {model!r}.{suggest(model, p.oof)} It has {', '.join(p.oof)}."
        )
    return decide_folds(p, p.oof[model])

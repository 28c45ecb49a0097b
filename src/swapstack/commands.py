"""What `run`, `train`, `tune` and `blend` do, from the command line and from Python alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from swapstack import kinds, machine, pipeline
from swapstack.config.load import Options
from swapstack.errors import InputError
from swapstack.pipeline import fit, plan, publish
from swapstack.progress import say
from swapstack.runs.experiment import Frames, open_experiment
from swapstack.runs.jobs import with_needs
from swapstack.runs.prepare import continued
from swapstack.runs.summary import announce, read_summary

if TYPE_CHECKING:
    from swapstack.tuning import Tuned


def run(options: Options, frames: Frames = {}) -> Path:
    return pipeline.run(options if frames else _placed(options), frames)


def train(name: str, options: Options, frames: Frames = {}) -> Path:
    """Train one learner or stage, and score the learners that are then trained."""
    with open_experiment(_going_on(options, frames), frames, also=name) as experiment:
        folder = experiment.folder
        jobs = {own: plan(experiment, steps) for own, steps in experiment.learners.items()}
        if name not in jobs:
            stages = kinds.stage(experiment.config, name)
            for stage in stages:
                experiment.check(stage)
            jobs[name] = plan(experiment, stages)

        others = [other for other in jobs if other != name]
        trained = [own for own in others if all(map(experiment.store.has, with_needs(jobs[own])))]
        untrained = [other for other in others if other not in trained]
        was_scored = read_summary(folder).models if (folder / "summary.json").exists() else {}
        was_finished = (folder / "submission.csv").exists()
        if was_finished and not trained and any(other in was_scored for other in others):
            raise InputError(
                f"{folder} holds a finished run, and none of its other learners would be valid "
                "with these settings, which differ from those in its config.toml. Train first the "
                "learner whose settings changed, choose another --output, or use `swapstack run`."
            )

        experiment.train(jobs[name], fit)
        if untrained:
            say(f"Not in the blend until trained with these settings: {', '.join(untrained)}.")
        is_scored = bool(trained) or name in experiment.learners
        if is_scored or not was_scored:
            done = [job for own in [*trained, name] for job in jobs[own]]
            publish(experiment, done, submit=was_finished and not untrained)
        if is_scored:
            announce(folder, None)
            say(f"For a submission with these scores: swapstack blend --output {folder}")
        return folder


def tune(name: str, trials: int, options: Options, frames: Frames = {}) -> "Tuned":
    from swapstack import tuning

    return tuning.tune(name, trials, _going_on(options, frames), frames)


def blend(sources: Sequence[object], options: Options) -> Path:
    """Blend runs into a new one; with none, the learners that are trained in the run folder."""
    from swapstack.runs.combine import combine, reblend

    if not sources:
        return reblend(_placed(options))
    if not options.output:
        raise InputError("Name a folder for the new run with --output, or output= from Python.")
    combine(sources, options.output, options)
    return options.output


def _going_on(options: Options, frames: Frames) -> Options:
    return options if frames else _placed(continued(options))


def _placed(options: Options) -> Options:
    """In a Kaggle notebook, the files and the run folder have other places."""
    if not machine.on_kaggle():
        return options
    from swapstack.kaggle.inside import adapt

    return adapt(options)

"""`swapstack study`. Heavy libraries are imported only once it runs, to keep `--help` quick."""

from dataclasses import asdict
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

from swapstack.errors import InputError
from swapstack.study.settings import CONFIGURATIONS, MASKS, STEPS, Settings

Step = StrEnum("Step", STEPS)  # type: ignore[misc]
Configuration = StrEnum("Configuration", list(CONFIGURATIONS))  # type: ignore[misc]
Mask = StrEnum("Mask", MASKS)  # type: ignore[misc]


class Command(TyperCommand):
    """Lets a repeatable option take several values at once, as in `--series *.csv`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {flag for option in self.params if option.multiple for flag in option.opts}
        spelt_out: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("--"):
                flag = word
            elif flag in repeatable and spelt_out[-1] != flag:
                spelt_out.append(flag)
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


SHARE: dict[str, Any] = {"min": 0, "max": 0.99}


def study(
    competition: Annotated[Path | None, Option(help="As for `run`.", metavar="FILE")] = None,
    input: Annotated[Path | None, Option(help="As for `run`.", metavar="DIR")] = None,
    series: Annotated[list[Path] | None, Option(help="Time series: id, step, variables.")] = None,
    outcomes: Annotated[Path | None, Option(help="A table with a row for each id.")] = None,
    target: Annotated[list[str] | None, Option(help="The outcomes to predict.")] = None,
    static: Annotated[
        list[str] | None, Option(help="Columns of --outcomes that are inputs.")
    ] = None,
    id: Annotated[str, Option(help="The id, if not the first column.")] = "",
    time: Annotated[str, Option(help="The step, if not the second column.")] = "",
    set: Annotated[
        list[str] | None, Option(help="How to read the files.", metavar="KEY=VALUE")
    ] = None,
    output: Annotated[Path, Option(help="The folder.", metavar="DIR")] = Path("runs/study"),
    splits: Annotated[int, Option(help="Monte-Carlo splits.", min=1)] = 20,
    steps: Annotated[list[Step] | None, Option(help="The analyses; all by default.")] = None,
    configurations: Annotated[list[Configuration] | None, Option(help="All by default.")] = None,
    samples: Annotated[int, Option(help="At most so many, drawn at random.", min=30)] = 20_000,
    sparse: Annotated[float, Option(help="A variable is sparse below this share.", **SHARE)] = 0.1,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    mask: Annotated[Mask, Option(help="How the mask is encoded.")] = Mask[Settings.mask],
    variational: Annotated[bool, Option("--variational", help="A VAE in every step.")] = False,
    epochs: Annotated[
        int, Option(help="Passes over the training samples.", min=1)
    ] = Settings.epochs,
    width: Annotated[
        int, Option(help="Channels; a dense layer has 8 times.", min=1)
    ] = Settings.width,
    latent: Annotated[int, Option(help="The latent's width, at most.", min=1)] = Settings.latent,
    hide_rate: Annotated[
        float, Option(help="Share of variables hidden.", **SHARE)
    ] = Settings.hide_rate,
    swap_rate: Annotated[
        float, Option(help="Share of them swapped.", **SHARE)
    ] = Settings.swap_rate,
    seed: Annotated[int, Option(help="Of splits and fits.", min=0, max=2**31)] = Settings.seed,
) -> None:
    """Compare autoencoder losses on data with missing values."""
    from swapstack import files, progress
    from swapstack.config.load import Options, assignments, load, validate

    analyses = [step for step in STEPS if step in (steps or STEPS)]
    if "umap" in analyses and not find_spec("umap"):
        cure = 'The umap step needs umap-learn: pip install ".[study]" in the repository.'
        if steps:
            raise InputError(cure)
        progress.say(f"{cure} Going on without it.")
        analyses.remove("umap")
    names = [name for name in CONFIGURATIONS if name in (configurations or CONFIGURATIONS)]
    settings = Settings(mask.value, variational, epochs, width, latent, hide_rate, swap_rate, seed)

    from swapstack.study.samples import from_competition, from_series

    if not (series or outcomes or target or static or id or time):
        data = from_competition(load(Options(competition, input, set=set or [])))
    elif series and outcomes and target and not (competition or input):
        config = validate(assignments(set or []) | ({"id": id} if id else {}))
        data = from_series(series, outcomes, target, config, [*dict.fromkeys(static or [])], time)
    else:
        raise InputError(
            "Give --series, --outcomes and --target together, for time series. For a table, give "
            "--input or --competition instead: its competition file names the target."
        )
    if len(data.cells) > samples:
        progress.say(f"Taking {samples:,} of {len(data.cells):,} samples: see --samples.")
        data = data.at_most(samples)

    from swapstack.nn.device import devices
    from swapstack.study import report, summary, sweep

    results = sweep.run(data, settings, names, analyses, splits, output, devices(device)[0])
    found = {"format": 1, "settings": asdict(settings), "configurations": names}
    found |= {"splits": splits, "sparse": sparse} | summary.summarise(data, results, sparse)
    files.write(output / "study.json", summary.to_json(found))
    files.write(output / "study.html", report.render(found))
    print(*report.verdict(found), f"The report: {output / 'study.html'}", sep="\n")

"""command.toml: what a run was told, so that `train` and `tune` can go on from there."""

from dataclasses import replace
from pathlib import Path

import tomlkit

from swapstack.config.load import Options, anchored, load, merge, read_toml, run_folder
from swapstack.progress import say


def command_text(options: Options, place: str, learners: list[str] | None) -> str:
    """`place` is the input folder. `learners` are given where `train` has added one."""
    given = options.layer()
    if not given.get("demo"):
        given["input"] = place
    if learners:
        given["learners"] = learners
    competition = str(options.competition.resolve()) if options.competition else ""
    return tomlkit.dumps({"competition": competition, "options": given})


def continued(options: Options) -> Options:
    """Repeat the run folder's own options, unless told of other data or another preset.

    The competition file and the user's code are read as they now stand. Where those are gone, as
    after a pull, the run's copies serve.
    """
    folder = options.output or run_folder(options, load(options))
    stored, command = folder / "config.toml", folder / "command.toml"
    if options.competition or not stored.exists():
        return options
    layer, before = options.layer(), anchored(read_toml(stored), folder)
    if any(key in layer and layer[key] != before.get(key) for key in ("input", "preset", "demo")):
        return options

    if command.exists():
        earlier = read_toml(command)
        competition = Path(earlier["competition"]) if earlier["competition"] else None
        needed = [earlier["competition"], earlier["options"].get("input", "")]
        if all(Path(path).exists() for path in needed):
            keywords = merge(earlier["options"], layer)
            return replace(options, competition=competition, output=folder, keywords=keywords)
    say(f"Going on with the settings and the code stored in {folder}.")
    return replace(options, competition=stored, output=folder)

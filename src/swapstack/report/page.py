"""Self-contained HTML pages: a Jinja2 template that extends `base.html`, with plots inside it."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#666666"]


def render(template: Path, **values: object) -> str:
    """Fill a template. Every value is escaped, so a column's name stays text."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent / "templates"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template.name).render(values)


@contextmanager
def figure(width: float = 9, height: float = 4, layout: Any = "constrained") -> Iterator["Figure"]:
    """A figure in the page's style, sized in inches. Draw and save it inside the block.

    >>> with figure() as plot:
    ...     _ = plot.subplots().bar(["$cost_in_$"], [1])
    ...     image(plot, "Costs")[:31]
    Markup('<img src="data:image/png;base64')
    """
    import matplotlib  # slow to load, and `predict` does without it
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler

    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script the font lacks
        matplotlib.rcdefaults()  # a user's matplotlibrc could ask for TeX
        matplotlib.rcParams.update(
            {
                "text.parse_math": False,  # "$" in a column's name is no formula
                "axes.prop_cycle": cycler(color=COLORS),
                "axes.spines.right": False,
                "axes.spines.top": False,
                "axes.titlesize": 10,
                "font.size": 9,
                "legend.frameon": False,
                "svg.fonttype": "none",  # names stay text
                "svg.hashsalt": "swapstack",  # the same figure gives the same file
            }
        )
        yield Figure(figsize=(width, height), layout=layout)


def image(plot: "Figure", description: str) -> Markup:
    """The figure as an `<img>` that holds its own pixels."""
    png = io.BytesIO()
    plot.savefig(png, format="png", dpi=150)
    tag = Markup('<img src="data:image/png;base64,{}" alt="{}" width="{}">')
    return tag.format(
        b64encode(png.getvalue()).decode(), description, int(plot.get_figwidth() * 100)
    )


def drawing(plot: "Figure") -> Markup:
    """The figure as an inline `<svg>`. Matplotlib escapes its text."""
    svg = io.StringIO()
    plot.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    text = svg.getvalue()
    return Markup(text[text.index("<svg") :])

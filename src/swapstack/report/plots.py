"""Small charts as SVG. Importing matplotlib would take longer than a small run's training."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from swapstack.report.page import COLORS

Line = tuple[np.ndarray, np.ndarray]
LEFT, RIGHT, TOP, BOTTOM = 62, 14, 10, 42  # the margins, in pixels


@dataclass(frozen=True)
class Chart:
    """What the template's `chart` macro draws. Places are in pixels."""

    x_label: str
    y_label: str
    width: int
    height: int
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    lines: list[tuple[str, str, str]]  # name, colour, points
    diagonal: str
    dots: bool


def chart(
    lines: Mapping[str, Line],
    x_label: str,
    y_label: str,
    *,
    diagonal: bool = False,
    dots: bool = False,
    size: tuple[int, int] = (450, 300),
) -> Chart:
    """With `diagonal`, both axes have one range, and a dotted line shows where x equals y."""
    finite = {
        name: np.array(line, float)[:, np.isfinite(line).all(0)] for name, line in lines.items()
    }
    xs, ys = np.hstack([*finite.values()])
    if diagonal:
        xs = ys = np.append(xs, ys)
    (x_range, x_ticks), (y_range, y_ticks) = _axis(xs), _axis(ys)
    across, down = (LEFT, size[0] - RIGHT), (size[1] - BOTTOM, TOP)

    def points(x: np.ndarray, y: np.ndarray) -> str:
        places = zip(np.interp(x, x_range, across), np.interp(y, y_range, down), strict=True)
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in places)

    return Chart(
        x_label,
        y_label,
        *size,
        x_ticks={_label(x): round(np.interp(x, x_range, across), 1) for x in x_ticks},
        y_ticks={_label(y): round(np.interp(y, y_range, down), 1) for y in y_ticks},
        lines=[
            (name, "#000" if name == "blend" else COLORS[i % len(COLORS)], points(*line))
            for i, (name, line) in enumerate(finite.items())
        ],
        diagonal=points(x_range, y_range) if diagonal else "",
        dots=dots,
    )


def _axis(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The range to show, and about five round numbers within it."""
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    margin = 0.03 * ((high - low) or abs(low) or 1)
    low, high = low - margin, high + margin
    power = 10 ** np.floor(np.log10((high - low) / 6))
    step = next(power * k for k in (1, 2, 5, 10) if (high - low) / (power * k) <= 6.01)
    return np.array([low, high]), step * np.arange(np.ceil(low / step), high / step) + 0.0


def _label(tick: float) -> str:
    return f"{tick / 1000:.10g}k" if abs(tick) >= 10_000 else f"{tick:.10g}"

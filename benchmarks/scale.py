"""`--preset quick` on demo data of a tenth of the competition's size, and of its full size."""

from pathlib import Path
from tempfile import TemporaryDirectory

from common import header, row, swapstack


def demo_run(train_rows: int, test_rows: int, *options: str) -> tuple[float, float]:
    """Seconds and peak GB, from generating the files to the report."""
    sizes = ["--set", f"demo_train_rows={train_rows}", "--set", f"demo_test_rows={test_rows}"]
    with TemporaryDirectory() as folder:
        places = ["--output", folder, "--submission", Path(folder, "demo.csv")]
        return swapstack("run", "--demo", *sizes, *places, *options)


def main() -> None:
    small, large = demo_run(59_521, 89_282), demo_run(595_212, 892_816)
    header("Rows", "Seconds", "Peak GB")
    row("148,803", f"{small[0]:.0f}", f"{small[1]:.2f}")
    row("1,488,028", f"{large[0]:.0f}", f"{large[1]:.2f}")
    row("ratio", f"{large[0] / small[0]:.1f}", f"{large[1] / small[1]:.1f}")


if __name__ == "__main__":
    main()

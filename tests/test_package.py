"""Installed outside the checkout, the package brings all that it needs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from tables import TINY, table


@pytest.fixture
def wheel(repository):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()],
        cwd=repository,
        check=True,
    )
    return next(Path().glob("*.whl"))


@pytest.fixture
def git_url(repository):
    if not (repository / ".git").exists():
        pytest.skip("this copy is no git checkout")
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_the_demo_runs(source, request):
    site = Path("site").resolve()
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet", "--target", site]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, request.getfixturevalue(source)],
        check=True,
    )
    small = ["--set", "demo_train_rows=1000", "--set", "demo_test_rows=50"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    where = [sys.executable, "-c", "import swapstack; print(swapstack.__file__)"]
    assert subprocess.check_output(where, env=environment, text=True).startswith(str(site))
    subprocess.run(
        [site / "bin/swapstack", "run", "--demo", *TINY, *small], env=environment, check=True
    )
    assert len(table("submissions/demo-quick.csv")) == 50
    assert Path("runs/demo-quick/report.html").exists()

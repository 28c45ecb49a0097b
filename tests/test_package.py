"""Installed outside the checkout, the package brings all that it needs. Its imports point down."""

import ast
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


# A part of the package may import only from its own line and those below it.
LAYERS = """
    __main__ api cli
    commands
    kaggle study
    predict tuning keywords
    pipeline
    runs
    kinds report
    ensemble
    migrations
    learners
    stages
    nn
    guess
    table
    task
    config
    errors files progress machine usercode objects
"""


def test_imports_point_down(repository):
    lines = LAYERS.strip().splitlines()
    depth = {part: i for i, line in enumerate(lines) for part in line.split()}
    package = repository / "src/swapstack"
    upward = []
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = [(start + alias.name).split(".") for alias in node.names]
                parts = [name[1] for name in names if name[0] == "swapstack" and name[1:]]
                upward += [(path, part) for part in parts if depth[part] < depth[own]]
    assert not upward

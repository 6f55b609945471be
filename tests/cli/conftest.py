import io
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from hedgerow.cli.running import run as run_command


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def table(self):
        """The CSV on standard output, as text."""
        assert self.status == 0, self.stderr
        return pl.read_csv(io.StringIO(self.stdout), infer_schema=False)

    @property
    def error(self):
        """The one line that explains a failure."""
        lines = [line for line in self.stderr.splitlines() if not line.startswith("Note: ")]
        assert self.status != 0 and len(lines) == 1 and lines[0].startswith("Error: "), self
        return lines[0]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run ``hedgerow`` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = run_command([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def make_claims():
    """Make a table with an id, two numbers, a city, and a label that is "fraud" in about a fifth of the rows."""

    def make(rows=400, seed=0):
        random = np.random.default_rng(seed)
        fraud = random.random(rows) < 0.2
        return pl.DataFrame(
            {
                "id": [f"c{seed}-{row}" for row in range(rows)],
                "amount": (random.normal(50, 10, rows) + 20 * fraud).round(2),
                "age": random.integers(18, 80, rows) - 8 * fraud,
                "city": random.choice(["Paris", "Lyon", "Orléans"], rows),
                "label": np.where(fraud, "fraud", "ok"),
            }
        )

    return make


class Claims(NamedTuple):
    train: str
    test: str
    model: str


@pytest.fixture(scope="session")
def claims(make_claims, tmp_path_factory):
    """The paths of two tables of claims, and of a default model of the first. Tests must not change them."""
    folder = tmp_path_factory.mktemp("claims")
    paths = Claims(*(str(folder / name) for name in ("train.csv", "test.csv", "claims.hedgerow")))
    make_claims(400, 0).write_csv(paths.train)
    make_claims(200, 1).write_csv(paths.test)
    assert run_command(["fit", paths.train, "--target", "label", "--drop", "id", "-o", paths.model]) == 0
    return paths

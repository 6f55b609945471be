import pytest

from hedgerow import load
from hedgerow.cli.running import run as run_command
from tests.cases.claims import TRAIN


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    TRAIN.write_csv(folder / "train.csv")
    assert run_command(["fit", str(folder / "train.csv"), "--target", "label", "-o", str(folder / "model")]) == 0
    return str(folder / "model")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run ``hedgerow`` in an empty folder, and give its standard output and error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        found, printed = run_command(list(arguments)), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture
def fit(run):
    def fit(path, *options):
        run("fit", path, "--target", "label", "-o", "fitted", *options)
        return load("fitted")

    return fit

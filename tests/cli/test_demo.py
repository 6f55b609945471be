import sys


def test_the_demo_needs_no_pandas_and_leaves_no_files(run, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "pandas"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(sys, "meta_path", [NoPandas(), *sys.meta_path])
    result = run("demo")
    assert result.status == 0, result.stderr
    assert "{fraud}" in result.stdout
    assert "The promise is kept for classes 'fraud', 'ok'" in result.stdout
    assert not list(tmp_path.iterdir())


class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)

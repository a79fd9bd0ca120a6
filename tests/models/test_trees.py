import pytest

from wardlight.base.errors import InputError
from wardlight.models.tabular.trees import Trees


def test_a_machine_without_openmp_is_told_what_to_install(monkeypatch, tmp_path):
    def fail(name):
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr("importlib.import_module", fail)
    with pytest.raises(InputError, match="apt-get install libgomp1"):
        Trees.read(tmp_path / "trees.json")

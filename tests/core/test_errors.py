"""What is said of an optional package that cannot be used."""

import pytest

import bulletmovers as bm
from bulletmovers.core.errors import require


def test_a_missing_package_names_the_extra():
    with pytest.raises(bm.BulletMoversError, match="Planning needs no_such_package, from the extra 'full'"):
        require("Planning", "no_such_package")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import its_dependency", "No module named 'its_dependency'"),
        ("from os import no_such_name", "cannot import name 'no_such_name'"),
        ("raise ValueError('numpy.dtype size changed')", "ValueError: numpy.dtype size changed"),
    ],
)
def test_a_broken_package_is_not_called_missing(tmp_path, monkeypatch, code, cause):
    (tmp_path / "broken_package.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match=f"installed but fails to import.*{cause}") as caught:
        require("Planning", "broken_package")
    assert isinstance(caught.value, bm.BulletMoversError)
    assert "pip install" not in str(caught.value)

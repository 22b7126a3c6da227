"""What the linters cannot check. The order of imports is import-linter's, in pyproject.toml."""

import subprocess
import sys

import msgspec

import bulletmovers


def test_importing_is_silent_and_loads_no_extras():
    extras = {"shapely", "scipy", "matplotlib", "PIL", "tqdm", "pytest", "dask", "pandas", "viser", "trimesh"}
    code = f"import sys, bulletmovers.testing, bulletmovers.cli.main; assert not {extras} & set(sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_no_struct_has_a_default_that_would_let_a_stored_key_be_missing():
    kinds = [msgspec.Struct]
    for kind in kinds:
        kinds += kind.__subclasses__()
    ours = [kind for kind in kinds if kind.__module__.startswith(bulletmovers.__name__)]
    assert len(ours) > 30
    assert [kind for kind in ours if kind.__struct_defaults__] == []

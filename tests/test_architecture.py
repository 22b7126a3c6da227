"""What the linters cannot check. The order of imports is import-linter's, in pyproject.toml."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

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


def test_no_two_classes_share_a_name():
    files = Path(bulletmovers.__file__).parent.rglob("*.py")
    names = Counter(
        name for file in files for name in re.findall(r"^class (\w+)", file.read_text("utf-8"), re.M)
    )
    assert [name for name, count in names.items() if count > 1] == []

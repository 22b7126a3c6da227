"""Imports point one way, only engine/ talks to PyBullet, and the required packages are enough to import."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import bulletmovers

PACKAGE = Path(bulletmovers.__file__).parent
LAYERS = "core formats motion bullet engine movers welds vehicles navmesh agents testing cli".split()  # noqa: SIM905


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    for path in (PACKAGE / layer).glob("*.py"):
        for name in imports(path):
            top, _, rest = name.partition(".")
            if top == "bulletmovers":
                assert rest.partition(".")[0] in LAYERS[: LAYERS.index(layer) + 1], f"{path} imports {name}"
            assert layer in ("bullet", "engine") or not top.startswith("pybullet"), f"{path} imports {name}"


def test_importing_is_silent_and_loads_no_extras():
    extras = {"shapely", "scipy", "matplotlib", "PIL", "tqdm", "pytest", "dask"}
    code = f"import sys, bulletmovers.testing, bulletmovers.cli.main; assert not {extras} & set(sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")

"""What the linters cannot check. The order of imports is import-linter's, in pyproject.toml."""

import subprocess
import sys


def test_importing_is_silent_and_loads_no_extras():
    extras = {"shapely", "scipy", "matplotlib", "PIL", "tqdm", "pytest", "dask", "pandas", "viser", "trimesh"}
    code = f"import sys, bulletmovers.testing, bulletmovers.cli.main; assert not {extras} & set(sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")

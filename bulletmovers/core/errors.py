"""The library's exceptions."""

import importlib


class BulletMoversError(Exception):
    """The base of every error that is not a bad argument. Those raise ValueError or TypeError."""


class StaleBodyError(BulletMoversError):
    """A body was used after `removeBody` or `resetSimulation` took it out of the engine."""


class MissingExtraError(BulletMoversError, ImportError):
    """A feature needs a package of the `full` extra, which is missing or cannot be imported."""


def require(feature: str, *modules: str) -> None:
    """Check that optional `modules` can be imported. The error tells a missing one from a broken one."""
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:  # a build for another numpy raises ValueError, for example
            if isinstance(error, ModuleNotFoundError) and error.name == module:
                problem = "from the extra 'full': pip install \".[full]\" in the checkout"
            else:
                problem = f"which is installed but fails to import ({type(error).__name__}: {error})"
            raise MissingExtraError(f"{feature} needs {module}, {problem}") from error

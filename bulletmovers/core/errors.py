"""The library's exceptions."""

import importlib


class BulletMoversError(Exception):
    """The base of every error that is not a bad argument. Those raise ValueError or TypeError."""


class StaleBodyError(BulletMoversError):
    """A body was used after `removeBody` or `resetSimulation` took it out of the engine."""


class MissingExtraError(BulletMoversError, ImportError):
    """A feature needs a package that only the `full` extra installs."""


def require(feature: str, *modules: str) -> None:
    """Check that optional `modules` can be imported, and name the extra if they cannot."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise MissingExtraError(
                f"{feature} needs {module}, from the extra 'full': pip install \".[full]\" in the checkout"
            ) from error

"""The module paths that stored pickles name, for classes that have since moved or been renamed.

Pickle imports this package before it looks for one of its modules, and then finds these in `sys.modules`.
"""

import sys
import types

from bulletmovers.motion.constraints import Cargo
from bulletmovers.motion.path import GeometricPath
from bulletmovers.motion.profile import SpeedProfile
from bulletmovers.motion.trajectory import Trajectory

_OLD_MODULES: dict[str, dict[str, type]] = {
    # Version 1.0.0
    "bulletmovers.core.motion": {},
    "bulletmovers.core.motion.trajectory": {"Trajectory": Trajectory},
    # Version 1.1.0
    "bulletmovers.motion.course": {"Course": GeometricPath},
    "bulletmovers.motion.limits": {"Cargo": Cargo},
    "bulletmovers.motion.timing": {"Timing": SpeedProfile},
}


def register_old_modules() -> None:
    """Make each old module importable, with the present classes under their old names."""
    for name, classes in _OLD_MODULES.items():
        sys.modules[name] = module = types.ModuleType(name)
        vars(module).update(classes)

"""An alias, so that pickles made by version 1.0.0 find their class."""

from bulletmovers.motion.trajectory import Trajectory

__all__ = ["Trajectory"]

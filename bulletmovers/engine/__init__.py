"""The world, its kinematic bodies and its tick: the only folder that imports pybullet."""

from bulletmovers.engine.quiet import STDERR, silenced

with silenced(STDERR):  # the first import prints the engine's build time
    import pybullet  # noqa: F401

"""Thin, typed calls into PyBullet, and its quirks. No other folder imports pybullet."""

from bulletmovers.bullet.quiet import STDERR, silenced

with silenced(STDERR):  # the first import prints the engine's build time
    import pybullet  # noqa: F401

"""The world, its kinematic bodies and its tick."""

import bulletmovers.bullet  # noqa: F401 (it imports pybullet quietly)

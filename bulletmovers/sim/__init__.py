"""World, KinematicBody, Controller, the tick and snapshots."""

"""World, KinematicBody, Controller and Zone, with the tick, snapshots and world states."""

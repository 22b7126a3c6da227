"""Pose maths, argument checks, errors, signals and paths. Nothing here touches the engine."""

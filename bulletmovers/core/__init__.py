"""Pose maths, signals, paths and speed profiles. Nothing here touches the engine."""

"""Motions as immutable functions of time, and the planner that makes the fastest one.

Nothing here uses the engine.
"""

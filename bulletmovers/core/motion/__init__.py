"""Recorded motion: reading it from files, and interpolating it."""

"""Curves, loads, the planner that finds the fastest motion that keeps them aboard, and its follower."""

"""Walkable surfaces: making them, baking them, and finding shortest paths on them."""

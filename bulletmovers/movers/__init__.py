"""Controllers that move a body along a path, a route or a motion."""

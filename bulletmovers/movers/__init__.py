"""Controllers that move a body along a path, a route or a motion, and the motions that they play."""

"""The table of commanded poses, and how they are written to the engine."""

"""Where Trajectory was in version 1.0.0, whose pickles name this place."""

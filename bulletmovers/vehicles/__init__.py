"""Wheeled bodies that follow paths by their motors."""

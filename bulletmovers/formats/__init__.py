"""Motion files in, arrays out."""

PACKAGES = ("pandas", "charset_normalizer", "python_calamine")
"""What `reader` and `points` import, and so must be required first."""

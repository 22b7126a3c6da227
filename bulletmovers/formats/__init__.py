"""Motion files in, arrays out."""

PACKAGES = ("pandas", "charset_normalizer", "python_calamine")
"""The optional packages that `reader` imports. Require them before importing it."""

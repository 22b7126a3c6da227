"""Motion files in, arrays out."""

PACKAGES = ("pandas", "charset_normalizer", "python_calamine", "filetype")
"""The optional packages that `reader` imports. Require them before importing it."""

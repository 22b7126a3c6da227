"""Reading files of poses, accelerations or points, and the recorded motions that they give."""

PACKAGES = ("pandas", "charset_normalizer", "python_calamine")
"""The optional packages that `reader` imports. Require them before importing it."""

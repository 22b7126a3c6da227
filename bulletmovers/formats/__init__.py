"""Motion files in, arrays out."""

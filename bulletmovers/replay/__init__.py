"""Seeing a run with no display: a live view, a page that plays it, an animated GIF, or a picture."""

"""Characters that are steered by velocity, and their prediction over a network."""

"""Writing commanded poses to the engine, and looking after what rides on them or is tied to them."""

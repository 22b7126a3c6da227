"""Who rests on what: anchors, creep, waking, welded assemblies, teleports and crushes."""

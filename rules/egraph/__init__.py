"""The e-graph, and saturation of it by rules."""

"""Routes and travel times over a map."""

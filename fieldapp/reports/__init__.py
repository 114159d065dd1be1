"""Field reports, imports and merging: what people know, laid over what the model saw."""

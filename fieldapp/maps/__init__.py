"""The map file: its layers, storage, import and export."""

"""Any imagery files, read onto one metric grid with a validity mask."""

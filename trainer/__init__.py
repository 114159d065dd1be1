"""Datasets, networks, metrics and the training loop."""

import fieldapp  # noqa: F401  (turns telemetry off before any runtime loads)

"""Fitting after training: tiles for INT8, thresholds and confidence."""

import fieldapp  # noqa: F401  (turns telemetry off before any runtime loads)

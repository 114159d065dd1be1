"""From a checkpoint to a checked model pack."""

import fieldapp  # noqa: F401  (turns telemetry off before any runtime loads)

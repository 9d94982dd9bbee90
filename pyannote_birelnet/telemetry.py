"""Disable pyannote's telemetry, unless the user enabled it."""

import os
import sys

TELEMETRY_VARIABLE = "PYANNOTE_METRICS_ENABLED"


def disable_telemetry_by_default() -> None:
    """Set `PYANNOTE_METRICS_ENABLED` to "false", unless the user set it.

    Importing pyannote.audio sets an unset variable to "true". After that import, "true" is
    therefore treated as unset, and "1" enables telemetry.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # pyannote imports ONNX Runtime if present
    is_pyannote_imported = "pyannote.audio.telemetry.metrics" in sys.modules
    value = os.environ.get(TELEMETRY_VARIABLE)
    if value is None or (value == "true" and is_pyannote_imported):
        os.environ[TELEMETRY_VARIABLE] = "false"

"""Speaker diarization with bidirectional retention networks, as a pyannote.audio plugin."""

import lazy_loader

from pyannote_birelnet.telemetry import disable_telemetry_by_default

__version__ = "0.1.0"

disable_telemetry_by_default()

# The public names are listed in __init__.pyi and imported on first use: torch and pyannote take
# seconds to import, and `birelnet --help` needs neither.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The audio inputs of a pipeline call: paths, file objects, bytes, arrays and pyannote's dicts."""

import io
import os
from collections.abc import Callable, Mapping, MutableMapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pyannote.audio import Audio
from pyannote.database import ProtocolFile

from pyannote_birelnet.annotations.rttm import to_rttm_field
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import MAX_CHANNELS, MAX_HOURS, downmix, read_blocks
from pyannote_birelnet.audio.spooling import SpooledWaveform, Waveform
from pyannote_birelnet.errors import BirelnetError

MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 768_000

# Called with the seconds decoded so far and the duration that the file states, or 0.
DecodingProgress = Callable[[float, float], None]


def create_audio_file(file: Any, preprocessors: Mapping[str, Any] | None = None) -> Any:
    """Convert an input to pyannote's mapping with a "uri". A bare array is taken as 16 kHz.

    A mutable mapping keeps its identity, since hooks and pyannote's Optimizer store results in it.
    """
    if isinstance(file, np.ndarray | torch.Tensor):
        file = {"waveform": file, "sample_rate": SAMPLE_RATE}
    elif not isinstance(file, Mapping):
        file = {"audio": file}
    elif not isinstance(file, MutableMapping):
        file = dict(file)
    if "uri" not in file:
        audio = file.get("audio")
        if isinstance(audio, str | os.PathLike):
            file["uri"] = to_rttm_field(Path(audio).stem)
        else:
            file["uri"] = "waveform" if "waveform" in file else "stream"
    if preprocessors is not None:
        file = ProtocolFile(file, lazy=preprocessors)
    return file


def read_audio_file(file: Mapping[str, Any], progress: DecodingProgress) -> Waveform:
    """Return the mono 16 kHz audio of a mapping with "waveform" or "audio"."""
    channel = file.get("channel")
    is_downmix = isinstance(channel, str) and channel == "downmix"
    channel = None if is_downmix else _validate_index("channel", channel)
    if "waveform" in file:
        return _convert_waveform(file, channel)
    if "audio" not in file:
        raise BirelnetError(f"an input dict needs 'audio' or 'waveform', got keys {list(file)}")
    track = _validate_index("track", file.get("track"))
    return SpooledWaveform(read_blocks(_get_source(file["audio"]), channel, progress, track))


def _validate_index(name: str, index: Any) -> int | None:
    if not isinstance(index, int | np.integer | None):
        raise BirelnetError(f"{name} must be a zero-based integer index, got {index!r}")
    return None if index is None else int(index)


def _get_source(audio: Any) -> Any:
    """Return a path or a binary file object, positioned at its start if it is seekable."""
    if isinstance(audio, str | os.PathLike):
        if not os.path.exists(audio):
            raise BirelnetError(f"{audio}: no such file")
        return Path(audio)
    if isinstance(audio, bytes | bytearray | memoryview):
        return io.BytesIO(audio)
    if not all(hasattr(audio, name) for name in ("read", "readable", "seekable", "closed")):
        raise BirelnetError(
            "audio must be a path, a binary file object, bytes, an array or a dict with "
            f"'waveform' and 'sample_rate', got {type(audio).__name__}"
        )
    if audio.closed or not audio.readable() or not isinstance(audio.read(0), bytes):
        raise BirelnetError("an audio file object must be open for reading in binary mode")
    if audio.seekable():
        audio.seek(0)
    return audio


def _convert_waveform(file: Mapping[str, Any], channel: int | None) -> np.ndarray:
    sample_rate = file.get("sample_rate")
    if (
        not isinstance(sample_rate, Real)
        or not MIN_SAMPLE_RATE <= float(sample_rate) <= MAX_SAMPLE_RATE
        or sample_rate % 1
    ):
        raise BirelnetError(
            f"sample_rate must be an integer from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}, "
            f"got {sample_rate!r}"
        )
    sample_rate = round(float(sample_rate))
    channels = arrange_channels(file["waveform"])
    if channels.shape[1] > MAX_HOURS * 3600 * sample_rate:
        raise BirelnetError(f"waveform is longer than the limit of {MAX_HOURS} hours")
    mono = downmix(_convert_to_float(channels), channel, file.get("uri", "waveform"))
    samples = torch.from_numpy(np.require(mono, requirements=["C", "W"]))[None]
    resampled, _ = Audio(SAMPLE_RATE)({"waveform": samples, "sample_rate": sample_rate})
    return resampled[0].numpy()


def arrange_channels(waveform: Any) -> np.ndarray:
    """Return (num_channels, num_samples). The longer axis of a 2-D input is time."""
    if isinstance(waveform, torch.Tensor):
        waveform = waveform.detach().cpu()
        waveform = (waveform.float() if waveform.is_floating_point() else waveform).numpy()
    if not isinstance(waveform, np.ndarray) or waveform.dtype.kind not in "fiu":
        description = getattr(waveform, "dtype", type(waveform).__name__)
        raise BirelnetError(f"waveform must be an array of real numbers, got {description}")
    channels = np.atleast_2d(waveform)
    if waveform.ndim not in (1, 2) or not 1 <= min(channels.shape) <= MAX_CHANNELS:
        raise BirelnetError(
            "waveform must be a non-empty (samples,), (channels, samples) or (samples, channels) "
            f"array with at most {MAX_CHANNELS} channels, got shape {waveform.shape}"
        )
    return channels.T if channels.shape[0] > channels.shape[1] else channels


def _convert_to_float(samples: np.ndarray) -> np.ndarray:
    """Return float32 samples, with integer PCM of up to 32 bits scaled to [-1, 1)."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    if samples.dtype.itemsize > 4:
        raise BirelnetError(f"waveform must be float or PCM of up to 32 bits, got {samples.dtype}")
    full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
    offset = full_scale if samples.dtype.kind == "u" else 0.0
    return (samples.astype(np.float32) - offset) / full_scale

"""Read and diarize the sources of a recording: its mix, or its separate channels and tracks."""

from collections.abc import Sequence

import numpy as np

from pyannote_birelnet.api.diarize_options import Channel, Track
from pyannote_birelnet.api.inputs import AudioInput
from pyannote_birelnet.api.prefetch import ProgressCallback
from pyannote_birelnet.api.speaker_turns import SpeakerTurns, merge_sources
from pyannote_birelnet.audio.bleed import suppress_bleed
from pyannote_birelnet.audio.decoding import MAX_CHANNELS, count_channels, count_tracks
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.hooks import Hook


class MixedWaveform:
    """A view of the mean of simultaneous waveforms, which may differ in length."""

    def __init__(self, waveforms: Sequence[Waveform]) -> None:
        self.waveforms = waveforms

    def __len__(self) -> int:
        return max(map(len, self.waveforms))

    def __getitem__(self, span: slice, /) -> np.ndarray:
        start, stop, _ = span.indices(len(self))
        mix = np.zeros(max(0, stop - start), np.float32)
        for waveform in self.waveforms:
            samples = waveform[start:stop]
            mix[: len(samples)] += samples
        return mix / len(self.waveforms)


def read_sources(
    pipeline: BasePipeline,
    audio_input: AudioInput,
    channel: Channel = None,
    track: Track = None,
    progress: ProgressCallback | None = None,
) -> list[Waveform]:
    """Decode one waveform or, for "each" channel or "all" tracks, several without their bleed."""
    selections = _list_selections(audio_input, channel, track)
    if len(selections) > MAX_CHANNELS:
        raise BirelnetError(f"has {len(selections)} channels; the limit is {MAX_CHANNELS}")
    waveforms = []
    for track_index, channel_index in selections:
        file: dict = {"uri": str(audio_input.path), "channel": channel_index}
        if audio_input.waveform is None:
            file |= {"audio": audio_input.path, "track": track_index}
        else:
            file |= {"waveform": audio_input.waveform, "sample_rate": audio_input.sample_rate}
        waveforms.append(pipeline.read_waveform(file, progress))
    return waveforms if len(waveforms) == 1 else list(suppress_bleed(waveforms))


def _list_selections(
    audio_input: AudioInput, channel: Channel, track: Track
) -> list[tuple[int | None, int | None]]:
    """List the (track, channel) of each source."""
    path = audio_input.path
    if audio_input.waveform is not None:
        if track not in (None, 0, "all"):
            raise BirelnetError(f"there is no track {track}; a waveform has 1, counted from 0")
        if channel == "each":
            return [(None, index) for index in range(len(audio_input.waveform))]
        return [(None, channel)]
    if (channel == "each" or track == "all") and path.is_fifo():
        raise BirelnetError("a pipe can be read only once, so its sources cannot be separated")
    # Decoding track 0 reports a file that has no track.
    tracks: Sequence[int | None] = range(count_tracks(path) or 1) if track == "all" else [track]
    if channel != "each":
        return [(index, channel) for index in tracks]
    return [(index, number) for index in tracks for number in range(count_channels(path, index))]


def diarize_sources(
    pipeline: BasePipeline,
    waveforms: Sequence[Waveform],
    uri: str,
    bounds: SpeakerBounds,
    hook: Hook = None,
) -> SpeakerTurns:
    """Diarize each source and merge the results. `bounds` apply to the total speaker count."""
    if len(waveforms) == 1:
        return SpeakerTurns.from_output(pipeline.diarize_waveform(waveforms[0], uri, bounds, hook))
    outputs = [pipeline.compute_network_outputs(waveform, hook) for waveform in waveforms]

    def cluster_source(index: int, source_bounds: SpeakerBounds) -> SpeakerTurns:
        output = pipeline.diarize_outputs(outputs[index], uri, source_bounds, hook)
        return SpeakerTurns.from_output(output)

    sources = [cluster_source(index, SpeakerBounds()) for index in range(len(outputs))]
    while sum(len(source.embeddings) for source in sources) > bounds.max_speakers:
        # Remove the speaker with the least speech among those who share a source.
        candidates = [
            (min(source.get_speaking_times().values()), index)
            for index, source in enumerate(sources)
            if len(source.embeddings) > 1
        ]
        if not candidates:
            raise BirelnetError(
                f"{sum(bool(source.turns) for source in sources)} channels or tracks have speech "
                f"of their own, which is more than max_speakers={bounds.max_speakers}"
            )
        index = min(candidates)[1]
        sources[index] = cluster_source(index, SpeakerBounds(0, len(sources[index].embeddings) - 1))
    missing_count = bounds.min_speakers - sum(len(source.embeddings) for source in sources)
    if missing_count > 0:
        index = int(np.argmax([sum(source.get_speaking_times().values()) for source in sources]))
        speaker_count = len(sources[index].embeddings) + missing_count
        sources[index] = cluster_source(index, SpeakerBounds(speaker_count, speaker_count))
    return merge_sources(sources)

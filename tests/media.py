"""Encode test media with PyAV's bundled FFmpeg."""

import av
import numpy as np
from scipy.signal import resample_poly

LAYOUTS = {1: "mono", 2: "stereo", 8: "7.1", 16: "hexadecagonal"}


def make_frame(channels, sample_rate, start=0.0):
    """Resample (num_channels, num_samples) at 16 kHz into a frame with timestamp `start`."""
    samples = resample_poly(np.atleast_2d(channels), sample_rate, 16000, axis=1).astype("f4")
    interleaved = np.ascontiguousarray(samples.T).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, "flt", LAYOUTS[len(samples)])
    frame.sample_rate = sample_rate
    frame.pts = round(start * sample_rate)
    return frame


def encode_media(
    path, channels, codec, sample_rate=16000, video_duration=0, options=None, retime=None
):
    """Write (num_channels, num_samples) at 16 kHz with another codec and sample rate.

    `retime` maps a packet's start in seconds to its new start, or to None to drop the packet.
    """
    frame = make_frame(channels, sample_rate)
    with av.open(str(path), "w", options=options or {}) as container:
        if video_duration:
            video = container.add_stream("mpeg4", 1, width=16, height=16)
        stream = container.add_stream(codec, sample_rate, layout=frame.layout.name)
        for packet in stream.encode(frame) + stream.encode(None):
            if retime:
                start = retime(float(packet.pts * packet.time_base))
                if start is None:
                    continue
                packet.pts = packet.dts = round(start / packet.time_base)
            container.mux(packet)
        if video_duration:
            for index in range(video_duration):
                picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), "u1"))
                picture.pts = index
                container.mux(video.encode(picture))
            container.mux(video.encode(None))
    return path


def encode_tracks(path, waveforms, default_track=None):
    """Write each waveform as a FLAC track."""
    with av.open(str(path), "w") as container:
        frames = [make_frame(waveform, 16000) for waveform in waveforms]
        streams = [container.add_stream("flac", 16000, layout=f.layout.name) for f in frames]
        if default_track is not None:
            streams[default_track].disposition = 1
        for stream, frame in zip(streams, frames, strict=True):
            container.mux(stream.encode(frame) + stream.encode(None))
    return path

"""Decoded audio lies on the player's timeline, and whatever is skipped is logged."""

import io
import socket
import struct
import tempfile

import av
import numpy as np
import pytest
from media import encode_media, encode_tracks

from pyannote_birelnet.audio import decoding
from pyannote_birelnet.audio.decoding import (
    count_channels,
    count_tracks,
    find_audio_files,
    read_audio,
    read_blocks,
)
from pyannote_birelnet.audio.encoding import encode_mp3, write_wav
from pyannote_birelnet.errors import BirelnetError

FORMATS = [
    ("a.wav", "pcm_s24le", 22050),
    ("a.aiff", "pcm_s16be", 16000),
    ("a.flac", "flac", 16000),
    ("a.mp3", "mp3", 44100),
    ("a.mp3", "mp3", 8000),
    ("a.m4a", "aac", 16000),
    ("a.aac", "aac", 16000),
    ("a.ac3", "ac3", 32000),
    ("a.opus", "libopus", 48000),
    ("a.webm", "libopus", 48000),
    ("a.mka", "flac", 16000),
    ("a.ts", "mp2", 16000),
]


@pytest.fixture(autouse=True)
def mute_ffmpeg_log(caplog):
    """Early versions of PyAV forward FFmpeg's own messages to `logging`."""
    caplog.set_level("CRITICAL", "libav")
    caplog.set_level("WARNING", "pyannote_birelnet")


def make_signal(duration, marker_start=None):
    """Return quiet noise, with a loud tone of 0.5 s at `marker_start`."""
    signal = np.random.default_rng(0).normal(0, 0.02, duration * 16000)
    if marker_start is not None:
        start = round(marker_start * 16000)
        signal[start : start + 8000] += 0.7 * np.sin(np.arange(8000) * 0.3)
    return signal.astype(np.float32)


def find_marker(waveform):
    """Return the start in seconds of the loudest 0.5 s."""
    energy = np.cumsum(waveform.clip(-0.7, 0.7).astype(float) ** 2)
    return (energy[8000:] - energy[:-8000]).argmax() / 16000


def get_duration(source):
    return len(read_audio(source)) / 16000


@pytest.mark.parametrize(("name", "codec", "sample_rate"), FORMATS)
def test_intact_file_equals_sequential_decoding(tmp_path, caplog, name, codec, sample_rate):
    path = encode_media(tmp_path / name, make_signal(3, 1), codec, sample_rate)
    resampler = av.AudioResampler("flt", rate=16000)
    with av.open(str(path)) as container:
        frames = [*container.decode(audio=0), None]
    blocks = [block.to_ndarray()[0] for frame in frames for block in resampler.resample(frame)]
    np.testing.assert_allclose(read_audio(path), np.concatenate(blocks), atol=1e-6)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("name", "video_duration"), [("a.mp4", 6), ("a.mkv", 9), ("a.ts", 6), ("a.m4a", 0)]
)
def test_late_start_becomes_silence(tmp_path, caplog, name, video_duration):
    path = encode_media(
        tmp_path / name, make_signal(3, 1), "aac", 48000, video_duration, retime=lambda t: t + 3
    )
    waveform = read_audio(path)
    assert find_marker(waveform) == pytest.approx(4, abs=0.05)
    assert not waveform[:46000].any()
    assert not caplog.messages


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libopus"), ("a.ts", "mp2")])
def test_timestamp_gap_becomes_silence(tmp_path, caplog, name, codec):
    stereo = np.stack([make_signal(5, 4)] * 2)
    path = encode_media(
        tmp_path / name,
        stereo,
        codec,
        48000,
        options={"pes_payload_size": "0"} if name == "a.ts" else {},
        retime=lambda time: None if 1 <= time < 3 else time,
    )
    waveform = read_audio(path, channel=1)
    assert find_marker(waveform) == pytest.approx(4, abs=0.03)
    assert not waveform[20000:44000].any()
    assert "missing or damaged" in caplog.text


@pytest.mark.parametrize("filler", ["zeros", "noise"])
@pytest.mark.parametrize(("name", "codec", "sample_rate"), FORMATS[2:])
def test_damage_does_not_shift_later_audio(tmp_path, caplog, name, codec, sample_rate, filler):
    path = encode_media(tmp_path / name, make_signal(12, 11), codec, sample_rate)
    expected = find_marker(read_audio(path))
    data = bytearray(path.read_bytes())
    size = len(data) // 12
    noise = np.random.default_rng(1).bytes(size)
    data[7 * size : 8 * size] = bytes(size) if filler == "zeros" else noise
    path.write_bytes(data)
    waveform = read_audio(path)
    assert 10 + find_marker(waveform[160000:]) == pytest.approx(expected, abs=0.1)
    assert "missing or damaged" in caplog.text


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "mp3"), ("a.ts", "mp2"), ("a.opus", "libopus")]
)
def test_concatenated_files_play_in_sequence(tmp_path, name, codec):
    path = encode_media(tmp_path / name, make_signal(3), codec, 48000)
    first = path.read_bytes()
    second = encode_media(path, make_signal(3, 1), codec, 48000).read_bytes()
    tag = b"ID3\3\0\0\0\1\0\0" + np.random.default_rng(0).bytes(2**14) if codec == "mp3" else b""
    path.write_bytes(first + tag + second)
    assert find_marker(read_audio(path)) == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_s24le", "pcm_alaw"])
def test_audio_past_a_stale_wav_header_is_read(tmp_path, caplog, codec):
    path = encode_media(tmp_path / "a.wav", make_signal(3, 2), codec)
    expected = read_audio(path)
    data = bytearray(path.read_bytes())
    offset = data.index(b"data") + 4
    struct.pack_into("<I", data, offset, struct.unpack_from("<I", data, offset)[0] // 3)
    path.write_bytes(data)
    np.testing.assert_array_equal(read_audio(path), expected)
    assert "past the end at 1.0 s" in caplog.text


def test_trailing_wav_metadata_is_not_audio(tmp_path, caplog):
    write_wav(tmp_path / "a.wav", make_signal(1))
    tags = b"INFOINAM" + struct.pack("<I", 4000) + b"caf\xe9" * 1000
    data = (tmp_path / "a.wav").read_bytes() + b"LIST" + struct.pack("<I", len(tags)) + tags
    assert get_duration(io.BytesIO(data)) == 1
    assert not caplog.messages


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "wav"])
@pytest.mark.parametrize("factor", [0.5, 3])
def test_duration_comes_from_samples_not_header(tmp_path, suffix, factor):
    codec = {"mp3": "mp3", "m4a": "aac", "wav": "pcm_s16le"}[suffix]
    path = encode_media(tmp_path / f"a.{suffix}", make_signal(4), codec)
    data = bytearray(path.read_bytes())
    fields = {"mp3": [(b"Info", 8)], "m4a": [(b"mvhd", 20), (b"mdhd", 20)], "wav": []}[suffix]
    for tag, field_offset in fields:
        offset = data.index(tag) + field_offset
        struct.pack_into(
            ">I", data, offset, int(struct.unpack_from(">I", data, offset)[0] * factor)
        )
    if suffix == "wav":  # the placeholders of a streaming recorder
        struct.pack_into("<I", data, data.index(b"data") + 4, 0 if factor < 1 else 2**32 - 1)
    path.write_bytes(data)
    assert get_duration(path) == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize(("name", "codec", "sample_rate"), FORMATS)
def test_any_truncation_is_refused_or_logged(tmp_path, caplog, name, codec, sample_rate):
    options = {"movflags": "faststart"} if name == "a.m4a" else {}
    path = encode_media(tmp_path / name, make_signal(6), codec, sample_rate, options=options)
    complete = read_audio(path)
    data = path.read_bytes()
    states_duration = path.suffix not in (".aac", ".ac3", ".opus", ".ts")
    for ratio in np.random.default_rng(0).uniform(0, 0.85, 8):
        caplog.clear()
        path.write_bytes(data[: int(ratio * len(data))])
        try:
            waveform = read_audio(path)
        except BirelnetError as error:
            assert str(error).startswith(str(path))
            continue
        assert "truncated" in caplog.text or not states_duration
        np.testing.assert_allclose(waveform[:-4000], complete[: len(waveform)][:-4000], atol=1e-4)


@pytest.mark.parametrize(("name", "codec", "sample_rate"), FORMATS[:4])
def test_file_that_ends_inside_a_packet_is_refused(tmp_path, name, codec, sample_rate):
    path = encode_media(tmp_path / name, make_signal(4), codec, sample_rate)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 50])
    with pytest.raises(BirelnetError, match=r"header states 4\.\d s; the file is truncated"):
        read_audio(path)


@pytest.mark.parametrize("sample_rate", [8000, 44100])
def test_mp3_trimmed_between_frames_is_read(tmp_path, sample_rate):
    path = encode_media(tmp_path / "a.mp3", make_signal(4), "mp3", sample_rate)
    with av.open(str(path)) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size]
    for offset in offsets[len(offsets) // 2 :][:4]:
        assert get_duration(io.BytesIO(path.read_bytes()[:offset])) == pytest.approx(2, abs=0.4)


def test_default_track_is_read_and_others_are_named(tmp_path, caplog):
    tracks = [make_signal(3, 0.5), np.stack([make_signal(3, 2)] * 2)]
    path = encode_tracks(tmp_path / "a.mkv", tracks, default_track=1)
    assert find_marker(read_audio(path, track=0)) == pytest.approx(0.5, abs=0.01)
    assert not caplog.messages
    assert find_marker(read_audio(path)) == pytest.approx(2, abs=0.01)
    assert "reading audio track 1 and skipping track 0" in caplog.text
    assert count_tracks(path) == 2
    assert [count_channels(path, track) for track in (0, 1, None)] == [1, 2, 2]
    with pytest.raises(BirelnetError, match="no audio track 2; it has 2"):
        read_audio(path, track=2)


@pytest.mark.parametrize("noise_level", [0, 0.08])
def test_inverted_channel_does_not_cancel(tmp_path, noise_level):
    signal = make_signal(3, 1)
    noise = np.random.default_rng(1).normal(0, noise_level, (2, len(signal)))
    path = encode_media(tmp_path / "a.wav", np.stack([signal, -signal]) + 2 * noise, "pcm_f32le")
    assert read_audio(path) @ signal / (signal @ signal) == pytest.approx(1, abs=0.05)


def test_channel_selection(tmp_path):
    signal = make_signal(1)
    path = encode_media(tmp_path / "a.wav", np.stack([0 * signal, signal]), "pcm_f32le")
    assert not read_audio(path, 0).any()
    np.testing.assert_array_equal(read_audio(path, 1), signal)
    np.testing.assert_array_equal(read_audio(path), signal / 2)
    with pytest.raises(BirelnetError, match="no channel 2; it has 2"):
        read_audio(path, 2)


def test_unseekable_stream_is_read(tmp_path):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    for name, codec, sample_rate in [FORMATS[0], FORMATS[3], FORMATS[9]]:
        path = encode_media(tmp_path / name, make_signal(2, 1), codec, sample_rate)
        assert find_marker(read_audio(Pipe(path.read_bytes()))) == pytest.approx(1, abs=0.01)


def test_one_corrupt_timestamp_inserts_no_silence(tmp_path):
    options = {"pes_payload_size": "0"}
    path = encode_media(tmp_path / "a.ts", make_signal(20, 19), "mp2", 48000, options=options)
    expected = find_marker(read_audio(path))
    data = bytearray(path.read_bytes())
    data[data.index(b"\0\0\1\xc0", len(data) // 3) + 10] ^= 0x10  # adds 746 s to one PTS
    assert find_marker(read_audio(io.BytesIO(data))) == pytest.approx(expected, abs=0.05)


def test_temporary_file_reports_progress():
    calls = []
    with tempfile.TemporaryFile() as file:
        file.write(encode_mp3(make_signal(12)))
        assert count_channels(file) == 1
        list(read_blocks(file, progress=lambda *arguments: calls.append(arguments)))
    assert calls[0][0] == 10
    assert calls[-1] == pytest.approx((12, 12), abs=0.2)


def test_bad_files_raise_one_line(tmp_path):
    encode_media(tmp_path / "nan.wav", np.full(8000, np.nan), "pcm_f32le")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.mp3").write_text("not audio\n" * 100)
    causes = {
        "nan.wav": "NaN",
        "empty.wav": "is empty",
        "text.mp3": "not audio",
        "x.wav": "No such",
    }
    for name, cause in causes.items():
        with pytest.raises(BirelnetError, match=f"^[^\n]*{name}: [^\n]*{cause}[^\n]*$"):
            read_audio(tmp_path / name)


def test_duration_and_channel_limits(tmp_path, monkeypatch):
    path = encode_media(tmp_path / "a.wav", np.zeros((8, 64000)), "pcm_s16le")
    monkeypatch.setattr(decoding, "MAX_HOURS", 0.001)
    with pytest.raises(BirelnetError, match=r"limit of 0\.001 hours"):
        read_audio(path)
    monkeypatch.undo()
    monkeypatch.setattr(decoding, "MAX_CHANNELS", 4)
    with pytest.raises(BirelnetError, match="8 channels"):
        read_audio(path)


def test_gap_past_the_duration_limit_is_refused_before_it_is_filled(tmp_path):
    path = encode_media(
        tmp_path / "a.webm",
        make_signal(2),
        "libopus",
        48000,
        options={"live": "1"},
        retime=lambda time: time + 1e5 * (time > 1),
    )
    sample_count = 0
    with pytest.raises(BirelnetError, match="limit of 24 hours"):
        for block in read_blocks(path):
            sample_count += len(block)
    assert sample_count < 32000


def test_directory_search_includes_broadcast_and_telephone_formats(tmp_path):
    for name in ("a.gsm", "b.TS", "c.mts", "d.txt"):
        (tmp_path / name).touch()
    assert [path.stem for path in find_audio_files(tmp_path)] == ["a", "b", "c"]


def test_names_and_playlists_open_no_other_resource(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "other.wav", make_signal(1))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        (tmp_path / "list.m3u8").write_text(playlist)
        (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
        for name in (url, "concat:other.wav|other.wav", "list.m3u8", "list.wav"):
            with pytest.raises(BirelnetError):
                read_audio(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

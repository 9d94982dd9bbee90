"""The whole command on 1 hour of 50 speakers, and on 10 hours in which that hour repeats."""

import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
import psutil
from speeds.clock import time_call

from pyannote_birelnet.annotations.rttm import read_rttm
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.encoding import to_int16, write_wav
from pyannote_birelnet.metrics.scoring import Comparison
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.simulation.patterns import sample_pattern
from pyannote_birelnet.simulation.plan import plan_track
from pyannote_birelnet.simulation.render import render_mixture
from pyannote_birelnet.simulation.simulator import Simulator

BLOCK_DURATION = 360  # seconds
SPEAKERS_PER_BLOCK = 5


def simulate_hour(corpus):
    rng = np.random.default_rng(0)
    simulator = Simulator.from_directory(corpus, None, Conditions(telephone=0, distant_talker=0))
    speakers = iter(simulator.speech.sample_speakers(rng, 10 * SPEAKERS_PER_BLOCK, 2))
    blocks = []
    turns = []
    for offset in range(0, 3600, BLOCK_DURATION):
        pattern = sample_pattern(rng, BLOCK_DURATION, SPEAKERS_PER_BLOCK)
        tracks = [
            plan_track(rng, next(speakers), 1, [turn for turn in pattern if turn.speaker == label])
            for label in map(str, range(SPEAKERS_PER_BLOCK))
        ]
        plan = simulator.plan_mixture(rng, tracks, BLOCK_DURATION)
        blocks.append(to_int16(render_mixture(plan)))
        turns += [Turn(start + offset, end + offset, name) for start, end, name in plan.turns]
    return np.concatenate(blocks), turns


def time_startup():
    """Return the seconds that the command takes on one second of audio."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "silence.wav")
        write_wav(path, np.zeros(SAMPLE_RATE, np.float32))
        return time_call(measure_peak_memory, path)[0]


def measure_peak_memory(path):
    command = [sys.executable, "-m", "pyannote_birelnet", "diarize", path, "-qo", path.parent]
    process = psutil.Popen(command)
    peak = 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0
    return peak


def benchmark_ten_hours(corpus):
    samples, turns = simulate_hour(corpus)
    times = []
    for hours in (1, 10):
        with tempfile.TemporaryDirectory() as directory:
            reference = []
            path = Path(directory, "conversation.wav")
            with wave.open(str(path), "wb") as file:
                file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
                for hour in range(hours):  # each is shortened, which shifts the chunks
                    offset = file.tell() / SAMPLE_RATE
                    file.writeframes(samples[: len(samples) - 1237 * hour].tobytes())
                    reference += [
                        Turn(start + offset, end + offset, name) for start, end, name in turns
                    ]
            seconds, peak = time_call(measure_peak_memory, path)
            hypothesis = [label.turn for label in read_rttm(path.with_suffix(".rttm"))]
        score = Comparison(reference, hypothesis, [Turn(0, 3600 * hours, "")]).score()
        result = f"DER {score.der:.1f}, {score.found_speakers} speakers"
        print(f"  {hours} h: {seconds:.0f} s, {peak / 1e9:.2f} GB; {result}", flush=True)
        times.append(seconds)
    startup = time_startup()
    ratio = (times[1] - startup) / (times[0] - startup)
    print(f"  ratio {ratio:.1f} without {startup:.1f} s of start-up (targets: 11 and 2 GB)")

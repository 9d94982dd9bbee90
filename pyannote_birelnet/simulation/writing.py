"""Write simulated conversations as a labelled dataset."""

from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from pyannote_birelnet.annotations.rttm import format_rttm
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.files import write_atomically, write_text
from pyannote_birelnet.simulation.simulator import Simulator


def write_conversations(
    simulator: Simulator,
    output_directory: Path,
    count: int,
    duration: float,
    speaker_range: tuple[int, int],
    seed: int,
    progress: bool = False,
) -> list[Path]:
    """Write `count` WAV files, each with its RTTM file, and return their paths."""
    paths = [output_directory / f"sim{seed}_{index:04d}.wav" for index in range(count)]
    for index, path in enumerate(tqdm(paths, "simulating", disable=not progress, leave=False)):
        rng = np.random.default_rng([seed, index])
        speaker_count = int(rng.integers(*speaker_range, endpoint=True))
        waveform, turns, _ = simulator.simulate_conversation(rng, duration, speaker_count)
        with write_atomically(path) as temporary_path:
            write_wav(temporary_path, waveform / max(1, np.abs(waveform).max()))
        write_text(path.with_suffix(".rttm"), format_rttm(turns, path.stem))
    return paths

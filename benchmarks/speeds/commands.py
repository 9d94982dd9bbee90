"""Each command as a user runs it, start-up included, on 30 s and on 1 hour of audio."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from speeds.clock import time_call

from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.encoding import encode_mp3, write_wav

COMMANDS = [
    "simulate {corpus} -o conversation --split test --count 1 --duration {seconds} --speakers 4",
    "simulate {corpus} -o monologue --split test --count 1 --duration 30 --speakers 1",
    "check conversation",
    "enroll Ann monologue.wav -o voices",
    "diarize conversation -o plain",
    "diarize conversation.mp3 -o mp3",
    "diarize conversation.mp3 -o words --transcript conversation.json --voices voices --format srt",
    "diarize conversation.mp3 -o plot --plot",
    "diarize conversation.mp3 -o page --report",
    "evaluate conversation",
    "evaluate conversation --results plain",
    "evaluate conversation --results plain --report errors.html",
    "tune pair -o tuned --trials 50",
    "adapt pair -o adapted --minutes 1",
]


def prepare_inputs(directory, seconds):
    """From the simulated recordings, make an MP3 file, a monologue, a transcript and a dataset."""
    (directory / "conversation.mp3").write_bytes(
        encode_mp3(read_audio(next(directory.glob("conversation/*.wav"))))
    )
    monologue = read_audio(next(directory.glob("monologue/*.wav")))
    write_wav(directory / "monologue.wav", np.tile(monologue, seconds // 30))
    words = [{"word": " word", "start": n / 3, "end": (n + 1) / 3} for n in range(3 * seconds)]
    segments = [
        {"start": n / 3, "end": n / 3 + 5, "text": " word" * 15, "words": words[n : n + 15]}
        for n in range(0, len(words), 15)
    ]
    (directory / "conversation.json").write_text(json.dumps({"segments": segments}))
    (directory / "pair").mkdir()
    for name in ("conversation", "monologue"):
        audio = next(directory.glob(f"{name}/*.wav"))
        shutil.copy(audio, directory / f"pair/{name}.wav")
        labels = audio.with_suffix(".rttm").read_text().replace(f" {audio.stem} ", f" {name} ")
        (directory / f"pair/{name}.rttm").write_text(labels)


def benchmark_commands(corpus):
    for seconds in (30, 3600):
        with tempfile.TemporaryDirectory() as directory:
            for line in COMMANDS:
                if line.startswith("check"):
                    prepare_inputs(Path(directory), seconds)
                arguments = [
                    x.format(corpus=corpus.resolve(), seconds=seconds) for x in line.split()
                ]
                elapsed, _ = time_call(run_command, arguments, directory)
                print(f"  {seconds} s of audio, {line}: {elapsed:.1f} s", flush=True)


def run_command(arguments, directory):
    command = [sys.executable, "-m", "pyannote_birelnet", *arguments, "-q"]
    subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)

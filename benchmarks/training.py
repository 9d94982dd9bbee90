"""Count the audio that training takes in a second, with the paper's model and WavLM frozen.

The baseline is pyannote's own task on transformers' float32 model. WavLM has its real size and
random weights, which cost the same as real ones. The audio is 40 s of noise, held in memory.
"""

import argparse
import time
from itertools import cycle

import numpy as np
import torch
from lightning import Callback, Trainer
from pyannote.audio.tasks import SpeakerDiarization
from pyannote.core import Segment, Timeline
from pyannote.database.protocol import SpeakerDiarizationProtocol
from speeds.models import biretnet

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, to_annotation
from pyannote_birelnet.data.recording import Chunk
from pyannote_birelnet.nn.hardware import get_fast_dtype, select_device
from pyannote_birelnet.training.fit import make_optimizer
from pyannote_birelnet.training.recipe import Stage

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=3)
steps = parser.parse_args().steps
BATCH = 4
TURNS = [Turn(0, 6, "a"), Turn(5, 10, "b")]
AUDIO = np.random.default_rng(0).normal(0, 0.05, (BATCH, 160000)).astype(np.float32)


class NoiseSource:
    def __init__(self, cached):
        self.indices = cycle(range(BATCH))
        self.cached = cached

    def sample_chunk(self, rng, duration):
        index = next(self.indices)
        return Chunk(AUDIO[index], TURNS, (index,) if self.cached else None)


class Protocol(SpeakerDiarizationProtocol):
    name = "noise"

    def train_iter(self):
        for index in range(BATCH):
            labels = {"annotation": to_annotation(TURNS), "annotated": Timeline([Segment(0, 10)])}
            yield {"uri": index, "audio": index, "database": "noise", "scope": "file", **labels}


class StockTask(SpeakerDiarization):
    def get_file(self, file_id):  # spares it the decoding, which our task does not do either
        return {"waveform": torch.from_numpy(AUDIO[file_id])[None], "sample_rate": 16000}


class TimingCallback(Callback):
    def __init__(self):
        self.times = []

    def on_train_batch_end(self, *_):
        self.times.append(time.perf_counter())


def measure_throughput(task, precision, warm_up=1):
    timer = TimingCallback()
    disabled = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    limits = {"max_steps": warm_up + steps, "limit_val_batches": 0, "devices": 1}
    trainer = Trainer(
        callbacks=[timer], precision=precision, enable_model_summary=False, **limits, **disabled
    )
    model = biretnet().train()
    model.task = task
    if isinstance(task, birelnet.PowersetTask):
        model.configure_optimizers = lambda: make_optimizer(model, Stage())
    trainer.fit(model)
    return steps * BATCH * 10 / (timer.times[-1] - timer.times[warm_up - 1])


task = StockTask(Protocol(), max_speakers_per_chunk=4, batch_size=BATCH, num_workers=0)
stock = measure_throughput(task, "32-true")
print(f"stock: {stock:.1f} s of audio a second")
precision = "bf16-mixed" if get_fast_dtype(select_device()) == torch.bfloat16 else "32-true"
for name, cached, reuse in (("all new", False, 1), ("reuse 4", False, 4), ("cached", True, 1)):
    task = birelnet.PowersetTask(NoiseSource(cached), batch_size=BATCH, reuse=reuse)
    throughput = measure_throughput(task, precision, warm_up=reuse + 1)
    print(f"{name}, {precision}: {throughput:.1f}; ratio {throughput / stock:.1f}")

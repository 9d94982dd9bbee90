"""Models of the published sizes. Their weights are random, which costs the same as real ones."""

import json
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from pyannote.audio.models.embedding import WeSpeakerResNet34
from pyannote.audio.models.segmentation import PyanNet
from pyannote.audio.utils.powerset import Powerset

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import compute_activity
from pyannote_birelnet.models.embedding import make_embedding_specifications
from pyannote_birelnet.models.segmentation import make_segmentation_specifications
from pyannote_birelnet.training.plda import fit_plda


def biretnet():
    with tempfile.TemporaryDirectory() as directory:
        transformers.utils.logging.disable_progress_bar()
        transformers.WavLMModel(transformers.WavLMConfig()).save_pretrained(directory)
        Path(directory, "preprocessor_config.json").write_text(json.dumps({"do_normalize": False}))
        return birelnet.SegmentationModel(directory).eval()


def build_pyannet():
    model = PyanNet(lstm={"num_layers": 4})
    model.specifications = make_segmentation_specifications(10, 3)
    model.build()
    return model.eval()


def build_resnet():
    model = WeSpeakerResNet34()
    model.specifications = make_embedding_specifications(5.0)
    return model.eval()


def build_plda(noise):
    """For standard normal speakers, whose embeddings have this much noise."""
    rng = np.random.default_rng(0)
    labels = np.arange(6000) % 600
    points = rng.normal(size=(600, 256))[labels] + rng.normal(0, noise, (6000, 256))
    return fit_plda(points, labels, 1.0)


def compute_oracle_segmentation(turns, layout, model):
    """Return (num_chunks, num_local_speakers) speaker indices, or -1, and their activity."""
    chunk_frames = model.num_frames(layout.chunk_size)
    num_local_speakers = len(model.specifications.classes)
    frames = np.arange(layout.start_frames[-1] + chunk_frames)
    times = frames * layout.frame_step + layout.frame_duration / 2
    activity = np.pad(compute_activity(turns, times), ((0, 0), (0, num_local_speakers)))
    speakers = np.empty((layout.num_chunks, num_local_speakers), int)
    active = np.empty((layout.num_chunks, chunk_frames, num_local_speakers), bool)
    for index, start in enumerate(layout.start_frames):
        chunk = activity[start : start + chunk_frames]
        speakers[index] = np.argsort(-chunk.sum(0, dtype=int), kind="stable")[:num_local_speakers]
        chunk = chunk[:, speakers[index]]
        active[index] = chunk * (chunk.cumsum(1) <= 2)
    return np.where(active.any(1), speakers, -1), active


class OracleOutputHook:
    """Replaces a random model's outputs with the reference's, after they are computed."""

    def __init__(self, model, turns):
        self.model = model
        self.turns = turns
        model.activation.register_forward_hook(lambda _, __, outputs: self.replace_outputs(outputs))

    def reset(self, layout):
        _, active = compute_oracle_segmentation(self.turns, layout, self.model)
        classes = Powerset(active.shape[2], 2).to_powerset(torch.from_numpy(active).float())
        self.remaining = 30 * (classes.float() - 1)

    def replace_outputs(self, outputs):
        oracle = self.remaining[: len(outputs)]
        self.remaining = self.remaining[len(outputs) :]
        return oracle.to(outputs.device) if len(oracle) == len(outputs) else outputs

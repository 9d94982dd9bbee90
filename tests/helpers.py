"""Functions that several test modules share."""

import json
import os
import subprocess
import sys

import numpy as np
import torch
import transformers

from pyannote_birelnet.annotations.rttm import read_rttm
from pyannote_birelnet.annotations.turns import Turn, merge_turns
from pyannote_birelnet.metrics.scoring import Comparison
from pyannote_birelnet.training.plda import fit_plda

TINY_BACKEND = {"blocks": 1, "heads": 2, "dropout": 0.0}


def compute_der(reference, hypothesis):
    return Comparison(reference, hypothesis, [Turn(0, 1e5, "")]).score().der


def read_turns(path):
    return merge_turns(label.turn for label in read_rttm(path))


def crop_waveform(waveform, start, end):
    return waveform[int(start * 16000) : int(end * 16000)]


def make_random_plda(dimension):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 40
    return fit_plda(
        rng.normal(size=(40, dimension))[labels] + rng.normal(size=(400, dimension)), labels
    )


def save_encoder(model_type, directory, width=32, layers=2, normalize=False):
    """Save the real class with seeded random weights, in the hub's layout."""
    torch.manual_seed(0)
    if model_type == "whisper":
        sizes = {"d_model": width, "encoder_layers": layers, "decoder_layers": 1}
        for side in ("encoder", "decoder"):
            sizes |= {f"{side}_attention_heads": 2, f"{side}_ffn_dim": 32}
        model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**sizes))
    else:
        config = transformers.AutoConfig.for_model(
            model_type,
            hidden_size=width,
            num_hidden_layers=layers,
            num_attention_heads=2,
            intermediate_size=32,
            conv_dim=[8] * 7,
            num_conv_pos_embeddings=16,
        )
        model = transformers.AutoModel.from_config(config)
    model.save_pretrained(directory)
    (directory / "preprocessor_config.json").write_text(json.dumps({"do_normalize": normalize}))
    return model.eval()


def run_python(code, working_directory, **environment):
    """Run `code` in a new interpreter, and return the lines that it prints."""
    inherited = {k: v for k, v in os.environ.items() if k != "PYANNOTE_METRICS_ENABLED"}
    process = subprocess.run(
        [sys.executable, "-c", code],
        cwd=working_directory,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.splitlines()

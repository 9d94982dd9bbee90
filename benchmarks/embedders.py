"""Compare our embedding model with CAM++, behind our own segmentation. Needs `pip install senko`.

Each gets a PLDA from the same simulated conversations, and the same tuning on the datasets. The
equal error rate is that of 2 s excerpts cut by the reference labels, averaged over recordings.
"""

import argparse
from pathlib import Path

import numpy as np
import senko
import torch
from pyannote.audio import Model
from pyannote.metrics.binary_classification import det_curve
from senko.camplusplus import CAMPPlus
from torchaudio.compliance import kaldi

import pyannote_birelnet as birelnet
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.data.recording import Chunk
from pyannote_birelnet.inference.clustering import l2_normalize
from pyannote_birelnet.models.embedding import make_embedding_specifications
from pyannote_birelnet.simulation.simulator import Simulator
from pyannote_birelnet.training.plda import embed_labelled, fit_plda
from pyannote_birelnet.tuning.search import search

WEIGHTS = "models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
MIN_FRAMES = 20


class CamPlusPlus(Model):
    """For measurement only: nothing that we ship loads these weights, or learns from them."""

    dimension = 192

    def __init__(self):
        super().__init__()
        self.specifications = make_embedding_specifications(2.0)
        self.network = CAMPPlus(80, self.dimension)
        self.network.load_state_dict(torch.load(Path(senko.__file__).parent / WEIGHTS))

    def forward(self, waveforms, weights):
        embeddings = torch.zeros(len(waveforms), self.dimension)
        for row in weights.any(1).nonzero()[:, 0]:
            fbank = kaldi.fbank(waveforms[row], num_mel_bins=80)
            mask = torch.nn.functional.interpolate(weights[None, None, row], len(fbank))
            if len(fbank := fbank[mask[0, 0] > 0.5]):
                fbank = fbank.repeat(-(-MIN_FRAMES // len(fbank)), 1)
                embeddings[row] = self.network((fbank - fbank.mean(0))[None])[0]
        return embeddings


def compute_equal_error_rate(model, dataset):
    rates = []
    for recording in open_datasets(dataset)[0].recordings:
        embeddings, labels = embed_labelled(model, [Chunk(recording.read(), recording.turns)], 2.0)
        embeddings = l2_normalize(embeddings)
        pairs = np.triu_indices(len(labels), 1)
        is_target = (labels[:, None] == labels)[pairs]
        if is_target.any() and not is_target.all():
            rates.append(det_curve(is_target, (embeddings @ embeddings.T)[pairs])[3])
    return 100 * np.mean(rates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--trials", type=int, default=150)
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()

    bundled = birelnet.load(device="cpu")
    rng = np.random.default_rng(0)
    simulator = Simulator.from_directory(arguments.corpus, "train")
    conversations = [simulator.simulate_conversation(rng, 30, 2, 0.75) for _ in range(40)]
    for name, model in (("ours", bundled.embedding_model), ("CAM++", CamPlusPlus().eval())):
        plda = fit_plda(*embed_labelled(model, conversations, 2.0), sphericity=1.0)
        pipeline = bundled.copy(embedding=model, plda=plda)
        weights = dict.fromkeys(arguments.datasets, 1)
        objective = birelnet.Objective(pipeline, weights, cache=arguments.cache)
        _, selection = search(objective, arguments.trials)
        pipeline.instantiate(selection.hyperparameters)
        for dataset in arguments.datasets:
            der = birelnet.Objective(pipeline, dataset, cache=arguments.cache)()["der"]
            eer = compute_equal_error_rate(model, dataset)
            print(f"{name}, {dataset}: DER {der:.1f}, EER {eer:.1f}")

"""The layers and the loss of speaker embedding models."""

import torch
from pyannote.audio.models.blocks.pooling import StatsPool
from torch.nn import functional as F

import pyannote_birelnet as birelnet
from pyannote_birelnet.nn.margin import AngularMargin
from pyannote_birelnet.nn.mel import shift_pitch
from pyannote_birelnet.nn.pooling import compute_weighted_statistics

TINY_ECAPA2 = {"channels": [4, 4], "blocks": [0, 1], "width": 8, "pooled": 8, "dimension": 8}


TINY_ECAPA2 |= {"hidden": 4, "hop": 400, "first_stride": 4}


def test_ecapa2_sees_only_its_context():
    model, x = birelnet.MultiSpeakerModel(**TINY_ECAPA2).eval(), torch.randn(1, 1, 32000)
    context = model.encoder.context
    part, whole = model.forward_frames(x[..., : 16000 + context]), model.forward_frames(x)
    torch.testing.assert_close(part[:, :40], whole[:, :40])


def test_pooling_equals_pyannotes_and_survives_an_empty_mask():
    torch.manual_seed(0)
    frames, weights = torch.randn(2, 2000, 5), torch.rand(2, 3, 2000)
    expected = StatsPool()(frames.mT, weights)
    torch.testing.assert_close(
        compute_weighted_statistics(frames, weights), expected, atol=1e-3, rtol=0
    )
    assert compute_weighted_statistics(frames, 0 * weights).isfinite().all()


def test_the_margin_is_added_to_the_angle_of_the_right_class():
    head = AngularMargin(2, 2, scale=1)
    head.centres.data = torch.eye(2)
    loss, is_correct = head(torch.tensor([[3.0, 3.0]]), torch.tensor([0]), 0.2)
    logits = torch.tensor([torch.pi / 4 + 0.2, torch.pi / 4]).cos()
    torch.testing.assert_close(loss[0], -logits.log_softmax(0)[0])
    assert is_correct.shape == (1,)


def test_pitch_shift_moves_harmonics_and_keeps_the_envelope():
    bins = torch.arange(257.0)

    def spectrum(spacing):
        return (-bins / 60 + torch.cos(2 * torch.pi * bins / spacing)).exp()[None, None]

    shifted = shift_pitch(spectrum(8), torch.tensor([1.25]))
    assert (shifted.log() - spectrum(10).log()).abs().mean() < 0.1


def test_examples_of_one_group_are_additional_negatives():
    head = AngularMargin(2, 4, scale=1)
    embeddings = F.normalize(torch.tensor([[1.0, 0], [1, 1], [0, 1], [-1, 0]]))
    losses, _ = head(embeddings, torch.arange(4), 0, group_size=2)
    partner_cosines = (embeddings * embeddings[[1, 0, 3, 2]]).sum(1, keepdim=True)
    logits = torch.cat([embeddings @ F.normalize(head.centres).T, partner_cosines], dim=1)
    torch.testing.assert_close(losses, F.cross_entropy(logits, torch.arange(4), reduction="none"))

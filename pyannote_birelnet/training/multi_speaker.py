"""The two stages of the multi-speaker embedding model, from utterances' speaker labels alone."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyannote_birelnet.annotations.turns import compute_activity
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.nn.pit import PIT
from pyannote_birelnet.simulation.render import MixturePlan
from pyannote_birelnet.simulation.simulator import perturb_gain
from pyannote_birelnet.training.speakers import SpeakerTask

THRESHOLD_MOMENTUM = 0.05


class AttentiveSpeakerTask(SpeakerTask):
    """Single-speaker training on crops with pauses, so that the attention learns to skip those.

    No loss uses the speech labels. They only set the attention logit that separates speech.
    """

    def setup_loss_func(self) -> None:
        super().setup_loss_func()
        hop = self.model.encoder.hop
        self.frame_times = np.arange(round(self.duration * SAMPLE_RATE) // hop) * hop / SAMPLE_RATE

    def sample_examples(self, rng: np.random.Generator) -> list[tuple[MixturePlan, Any]]:
        (speaker,) = self.sample_speakers(rng, 1)
        pause = self.duration * rng.uniform(0, 0.5)
        start = rng.choice([0, pause])
        track, label = self.plan_speaker(rng, speaker, start, start + self.duration - pause)
        plan = self.simulator.plan_mixture(rng, [track], self.duration)
        return [(perturb_gain(rng, plan), label)]

    def collate_examples(self, examples: list[tuple[MixturePlan, Any]]) -> dict[str, Any]:
        speech = [compute_activity(plan.turns, self.frame_times).any(1) for plan, _ in examples]
        return {**super().collate_examples(examples), "speech": torch.from_numpy(np.stack(speech))}

    def compute_losses(
        self, waveforms: Tensor, batch: dict[str, Any], margin: float
    ) -> tuple[Tensor, Tensor]:
        model = self.model
        frames = model.forward_frames(waveforms)
        logits, order = frames[..., -1].detach().float().flatten().sort()
        errors = (2 * batch["speech"].flatten()[order].float() - 1).cumsum(0)
        model.speech_logit.lerp_(logits[errors.argmin()], THRESHOLD_MOMENTUM)
        return model.loss_func(model.forward_embedding(frames), batch["y"], margin)


class MultiSpeakerTask(SpeakerTask):
    """Permutation-invariant angular margin training. Half of the crops have two speakers."""

    def setup_loss_func(self) -> None:
        super().setup_loss_func()
        self.model.pit = PIT(2).to(self.model.device)

    def sample_examples(self, rng: np.random.Generator) -> list[tuple[MixturePlan, Any]]:
        speakers = self.sample_speakers(rng, 1 + int(rng.random() < 0.5))
        changes = [rng.uniform(0.2, 0.8) * self.duration] * (len(speakers) - 1)
        spans = zip(speakers, [0, *changes], [*changes, self.duration], strict=True)
        pairs = [self.plan_speaker(rng, speaker, start, end) for speaker, start, end in spans]
        plan = self.simulator.plan_mixture(rng, [track for track, _ in pairs], self.duration)
        labels = [pairs[0][1], pairs[-1][1]]  # a single speaker is the target of both outputs
        return [(perturb_gain(rng, plan), labels)]

    def compute_losses(
        self, waveforms: Tensor, batch: dict[str, Any], margin: float
    ) -> tuple[Tensor, Tensor]:
        model = self.model
        embeddings, _ = model.forward_speakers(model.forward_frames(waveforms))
        outputs = embeddings[:, :, None].expand(-1, -1, 2, -1).flatten(0, 2)
        labels = batch["y"][:, None].expand(-1, 2, -1).flatten()
        pair_losses, is_correct = model.loss_func(outputs, labels, margin)
        with torch.autocast(model.device.type, enabled=False):
            costs = model.pit.combine_pair_costs(pair_losses.view(-1, 2, 2))
            loss, _ = model.pit.select_permutations(costs[None])
        return loss, is_correct.view(-1, 2, 2).any(1)

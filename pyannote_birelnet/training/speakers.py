"""The speaker embedding task: classify many speakers from short, degraded crops."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pyannote.audio.torchmetrics.classification import EqualErrorRate
from torch import Tensor
from torch.nn import functional as F

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.models.embedding import make_embedding_specifications
from pyannote_birelnet.nn.margin import AngularMargin
from pyannote_birelnet.simulation.corpus import SourceSpeaker
from pyannote_birelnet.simulation.plan import SpeakerTrack, plan_track
from pyannote_birelnet.simulation.render import MixturePlan, collate_plans, render_batch
from pyannote_birelnet.simulation.simulator import Simulator, perturb_gain
from pyannote_birelnet.training.sampled_task import EmptyProtocol, SampledTask

VALIDATION_CROPS_PER_SPEAKER = 4


class SpeakerTask(SampledTask):
    """Additive angular margin training, in which each speed of a speaker is its own class.

    Args:
        simulator: Holds the training speakers, and degrades their crops.
        validation: Holds other speakers, on whose crops the equal error rate is computed.
        margin: In radians. It grows from 0 over the first `margin_steps` steps.
        centres: The class centres of an earlier stage, to continue from with the whole margin.
        speakers_per_room: This many crops share a room, a background and a channel, and serve as
            each other's negatives, as the speakers of one recording do in clustering.
    """

    def __init__(
        self,
        simulator: Simulator,
        validation: Simulator | None = None,
        duration: float = 2.0,
        speeds: Sequence[float] = (0.9, 1.0, 1.1),
        margin: float = 0.2,
        margin_steps: int = 2000,
        batch_size: int = 64,
        epoch_size: int = 16384,
        validation_size: int = 512,
        num_workers: int = 0,
        seed: int = 0,
        centres: Tensor | None = None,
        speakers_per_room: int = 1,
    ) -> None:
        super().__init__(EmptyProtocol(), duration=duration, batch_size=batch_size, num_workers=0)
        self.num_workers = num_workers
        self.simulator = simulator
        self.validation = validation
        self.has_validation = validation is not None
        self.speeds = speeds
        self.margin = margin
        self.margin_steps = margin_steps
        self.seed = seed
        self.epoch_size = epoch_size
        self.validation_size = validation_size
        self.centres = centres
        names = simulator.speech.names
        self.speakers_per_room = min(speakers_per_room, batch_size, len(names))
        self.speaker_indices = {name: index for index, name in enumerate(names)}
        self.specifications = make_embedding_specifications(duration)

    def setup_loss_func(self) -> None:
        class_count = len(self.speaker_indices) * len(self.speeds)
        loss = AngularMargin(self.model.dimension, class_count)
        if self.centres is not None:
            loss.centres.data.copy_(self.centres)
        self.model.loss_func = loss.to(self.model.device)

    def plan_speaker(
        self, rng: np.random.Generator, speaker: SourceSpeaker, start: float, end: float
    ) -> tuple[SpeakerTrack, int]:
        """Plan one turn at a random speed. Returns its track and its class."""
        speed_index = int(rng.integers(len(self.speeds)))
        track = plan_track(rng, speaker, self.speeds[speed_index], [Turn(start, end, "")])
        return track, self.speaker_indices[speaker.name] * len(self.speeds) + speed_index

    def sample_speakers(self, rng: np.random.Generator, count: int) -> list[SourceSpeaker]:
        return self.simulator.speech.sample_speakers(rng, count, sampling_exponent=0.5)

    def sample_examples(self, rng: np.random.Generator) -> list[tuple[MixturePlan, Any]]:
        """Sample the crops of one room, each with its label."""
        speakers = self.sample_speakers(rng, self.speakers_per_room)
        pairs = [self.plan_speaker(rng, speaker, 0, self.duration) for speaker in speakers]
        room = self.simulator.plan_mixture(rng, [track for track, _ in pairs], self.duration)
        room = perturb_gain(rng, room)
        distant_talkers = room.tracks[len(pairs) :]
        return [
            (replace(room, tracks=[track, *distant_talkers]), label)
            for track, (_, label) in zip(room.tracks, pairs, strict=False)
        ]

    def collate_examples(self, examples: list[tuple[MixturePlan, Any]]) -> dict[str, Any]:
        labels = torch.tensor([label for _, label in examples])
        return {"plans": collate_plans([plan for plan, _ in examples]), "y": labels}

    def sample_batch(self, rng: np.random.Generator) -> dict[str, Any]:
        room_count = self.batch_size // self.speakers_per_room
        rooms = [self.sample_examples(rng) for _ in range(room_count)]
        return self.collate_examples([example for room in rooms for example in room])

    def collate_validation_batch(self, indices: list[int]) -> dict[str, Any]:
        assert self.validation is not None
        speech = self.validation.speech
        crop_count = max(1, min(VALIDATION_CROPS_PER_SPEAKER, self.batch_size // 2))
        examples = []
        for index in indices:
            rng = np.random.default_rng(index)
            label = index // crop_count % len(speech.names)
            speaker = speech.load_speaker(speech.names[label])
            track = plan_track(rng, speaker, 1, [Turn(0, self.duration, "")])
            examples.append((self.validation.plan_mixture(rng, [track], self.duration), label))
        return SpeakerTask.collate_examples(self, examples)

    def compute_losses(
        self, waveforms: Tensor, batch: dict[str, Any], margin: float
    ) -> tuple[Tensor, Tensor]:
        """Return the losses, and whether each example is classified correctly."""
        embeddings = self.model(waveforms)
        return self.model.loss_func(embeddings, batch["y"], margin, self.speakers_per_room)

    def training_step(self, batch: dict[str, Any], batch_idx: int) -> dict[str, Tensor]:
        model = self.model
        margin = self.margin
        if self.centres is None:
            margin *= min(1, model.global_step / self.margin_steps)
        waveforms = render_batch(batch["plans"])[:, None]
        losses, is_correct = self.compute_losses(waveforms, batch, margin)
        metrics = {"loss/train": losses.mean(), "accuracy/train": is_correct.float().mean()}
        model.log_dict(metrics, on_step=False, on_epoch=True, batch_size=len(is_correct))
        return {"loss": losses.mean()}

    def validation_step(self, batch: dict[str, Any], batch_idx: int) -> None:
        model = self.model
        labels = batch["y"]
        embeddings = F.normalize(model(render_batch(batch["plans"])[:, None]).float())
        first, second = torch.triu_indices(len(labels), len(labels), 1, device=labels.device)
        distances = 1 - (embeddings[first] * embeddings[second]).sum(1)
        model.validation_metric.update(distances, labels[first] == labels[second])
        model.log_dict(model.validation_metric, batch_size=len(labels))

    def default_metric(self) -> EqualErrorRate:
        return EqualErrorRate(distances=True)

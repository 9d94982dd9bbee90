"""The segmentation Model: front end, layer sum, back end, head."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from pyannote.audio.core.task import Problem, Resolution, Specifications, Task
from torch import Tensor, nn

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.models.base import CompleteModel
from pyannote_birelnet.nn import frontends
from pyannote_birelnet.nn.backends import BACKENDS
from pyannote_birelnet.nn.backends.frozen_biretnet import Block
from pyannote_birelnet.nn.frontends.base import Encode
from pyannote_birelnet.nn.heads import Attractors, make_feedback_layer
from pyannote_birelnet.nn.layer_sum import LayerSum

HUB_FRONTEND = "birelnet.frontend_from_hub"  # set in a checkpoint without the front end's weights


def make_segmentation_specifications(
    duration: float = 10.0, speaker_count: int = 4, max_speakers_per_frame: int | None = 2
) -> Specifications:
    """Describe a powerset head or, if `max_speakers_per_frame` is None, a multi-label one."""
    powerset = max_speakers_per_frame is not None
    return Specifications(
        Problem.MONO_LABEL_CLASSIFICATION if powerset else Problem.MULTI_LABEL_CLASSIFICATION,
        resolution=Resolution.FRAME,
        duration=duration,
        min_duration=duration,
        classes=[f"speaker#{number + 1}" for number in range(speaker_count)],
        powerset_max_classes=max_speakers_per_frame,
        permutation_invariant=True,
    )


class SegmentationModel(CompleteModel):
    """Map (batch, 1, samples) to (batch, frames, classes). The defaults are the paper's.

    Args:
        frontend: The hub id or directory of a WavLM, wav2vec2 or Whisper model. Checkpoints pass
            its description instead, and contain the weights.
        frontend_layers: How many of its layers to keep. By default, all.
        freeze_frontend: Whether its weights are frozen in training.
        stride: How many of its frames to average into one.
        standardize: Whether to standardise its features before the layer sum.
        width: The width of the back end.
        backend: The back end's `name` and arguments.
        attractors: Whether the head is EEND-NA's, which is multi-label, instead of a linear layer.
        self_conditioning: Whether each block's prediction is fed into the next block.
        frontend_stride: How many frames a Whisper front end averages before its Transformer
            layers, which divides their cost. It requires training with `freeze_frontend=False`.
        task: Sets the chunk duration and the head. Without one: 10 s, 4 speakers, 2 at once.
    """

    def __init__(
        self,
        frontend: str | Mapping[str, Any] = "microsoft/wavlm-base-plus",
        frontend_layers: int | None = None,
        freeze_frontend: bool = True,
        stride: int = 1,
        standardize: bool = False,
        width: int = 256,
        backend: Mapping[str, Any] | None = None,
        sample_rate: int = 16000,
        num_channels: int = 1,
        task: Task | None = None,
        attractors: bool = False,
        self_conditioning: bool = False,
        frontend_stride: int = 1,
    ) -> None:
        if (sample_rate, num_channels) != (16000, 1):
            raise BirelnetError(
                f"the front ends take mono audio at 16 kHz, got {sample_rate=}, {num_channels=}"
            )
        super().__init__(sample_rate=sample_rate, num_channels=num_channels, task=task)
        backend_config = dict(backend or {})
        name = backend_config.pop("name", "biretnet")
        if name not in BACKENDS:
            raise BirelnetError(f"the back end must be one of {', '.join(BACKENDS)}, not {name}")
        is_description = isinstance(frontend, Mapping)
        description = (
            dict(frontend)
            if isinstance(frontend, Mapping)
            else frontends.describe_frontend(str(frontend), frontend_layers)
        )
        self.hparams.update(
            frontend=description,
            stride=stride,
            standardize=standardize,
            width=width,
            backend={"name": name, **backend_config},
            attractors=attractors,
            self_conditioning=self_conditioning,
            frontend_stride=frontend_stride,
        )
        self.stride = stride
        self.attractors = attractors
        self.self_conditioning = self_conditioning
        self.frontend = frontends.build_frontend(description)
        self.frontend.set_stride(frontend_stride)
        if not is_description:
            self.frontend.load_state_dict(self.published_frontend())
        self.set_frontend_frozen(freeze_frontend)
        self.layer_sum = LayerSum(self.frontend.layers, self.frontend.width, standardize)
        self.projection = nn.Sequential(nn.Linear(self.frontend.width, width), nn.LayerNorm(width))
        self.backend = BACKENDS[name](width, **backend_config)
        self.task_dependent = ["classifier"]  # pyannote reads this when a new task changes the head
        if task is None:
            self.specifications = make_segmentation_specifications(
                max_speakers_per_frame=None if attractors else 2
            )
            self.build()

    def published_frontend(self) -> dict[str, Tensor]:
        return frontends.load_pretrained_weights(self.hparams["frontend"], self.frontend)

    def set_frontend_frozen(self, frozen: bool) -> None:
        self.hparams["freeze_frontend"] = self.frontend_frozen = frozen
        self.frontend.requires_grad_(not frozen).train(self.training and not frozen)

    def set_frontend_stride(self, frontend_stride: int) -> None:
        """Move the averaging of frames between `stride` and the front end, at one frame rate."""
        total_stride = self.stride * self.hparams["frontend_stride"]
        if total_stride % frontend_stride:
            raise BirelnetError(
                f"frontend_stride must divide the model's total stride of {total_stride}, "
                f"got {frontend_stride}"
            )
        self.frontend.set_stride(frontend_stride)
        self.stride = total_stride // frontend_stride
        self.hparams.update(stride=self.stride, frontend_stride=frontend_stride)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.frontend.train(mode and not self.frontend_frozen)
        return self

    @property
    def dimension(self) -> int:
        specifications = self.specifications
        if specifications.powerset:
            return specifications.num_powerset_classes
        return len(specifications.classes)

    def build(self) -> None:
        """Create the head, unless it has the right size: pyannote calls this again at every fit."""
        self.activation = self.default_activation()
        if getattr(getattr(self, "classifier", None), "out_features", None) == self.dimension:
            return
        width = self.hparams["width"]
        if self.attractors and self.specifications.powerset:
            raise BirelnetError("attractors need a multi-label task")
        self.classifier = (Attractors if self.attractors else nn.Linear)(width, self.dimension)
        if isinstance(self.classifier, nn.Linear):
            with torch.no_grad():  # every bidirectional block doubles the scale of its input
                self.classifier.weight *= 0.05
        if self.self_conditioning and self.attractors:
            self.feedback = nn.ModuleList([make_feedback_layer(width, width)])
        elif self.self_conditioning:  # one for each block, since their scales differ
            inner_blocks = self.blocks()[0][:-1]
            self.feedback = nn.ModuleList(
                make_feedback_layer(self.dimension, width) for _ in inner_blocks
            )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint.get(HUB_FRONTEND):
            weights = self.published_frontend().items()
            checkpoint["state_dict"].update({f"frontend.{key}": value for key, value in weights})
        self.specifications = checkpoint["pyannote.audio"]["specifications"]
        self.build()  # before pyannote tries the default head's weights on one of another size
        super().on_load_checkpoint(checkpoint)

    def num_frames(self, num_samples: int) -> int:
        return self.frontend.num_frames(num_samples) // self.stride

    def receptive_field_size(self, num_frames: int = 1) -> int:
        return self.frontend.span + (num_frames * self.stride - 1) * self.frontend.hop

    def receptive_field_center(self, frame: int = 0) -> float:
        return frame * self.stride * self.frontend.hop + (self.receptive_field_size() - 1) / 2

    def features(self, waveforms: Tensor, encode: Encode | None = None) -> Tensor:
        """Run the front end, or its `frozen` form: (batch, frames, layers, front-end width)."""
        layers = self.frontend(waveforms[:, 0], encode)
        if self.stride > 1:
            frames = layers[0].shape[1] // self.stride * self.stride
            layers = [x[:, :frames].unflatten(1, (-1, self.stride)).mean(2) for x in layers]
        return torch.stack(layers, dim=2)

    def project(self, features: Tensor) -> Tensor:
        """Sum and project the layers of each frame: (batch, frames, width)."""
        return self.projection(self.layer_sum(features))

    def blocks(self) -> tuple[list[nn.Module], nn.Module]:
        """Return the back end's blocks, and the norm that comes before the head."""
        *blocks, last = self.backend
        return (
            (blocks, last) if isinstance(last, nn.LayerNorm) else ([*blocks, last], nn.Identity())
        )

    def logits(
        self, x: Tensor, every_block: bool = False, frozen_blocks: Sequence[Block] = ()
    ) -> Tensor:
        """Run the back end and the head: (blocks, batch, frames, classes), or the last block's.

        `frozen_blocks` are inference-only copies to run instead of `blocks()`.
        """
        blocks, norm = self.blocks()
        outputs = []
        block_functions: Sequence[Block] = frozen_blocks or blocks
        for index, block in enumerate(block_functions):
            x = block(x)
            is_last = index == len(blocks) - 1
            if not (is_last or every_block or self.self_conditioning):
                continue
            head_output = self.classifier(norm(x))
            logits, attractors = head_output if self.attractors else (head_output, None)
            outputs.append(logits.float())
            if self.self_conditioning and not is_last:
                prediction = (
                    logits.softmax(-1) if self.specifications.powerset else logits.sigmoid()
                )
                prediction = prediction if attractors is None else prediction @ attractors
                x = x + self.feedback[index % len(self.feedback)](prediction)
        return torch.stack(outputs if every_block else outputs[-1:])

    def decode(self, x: Tensor, frozen_blocks: Sequence[Block] = ()) -> Tensor:
        """Return log-probabilities of powerset classes, or each speaker's probability."""
        return self.activation(self.logits(x, frozen_blocks=frozen_blocks)[0])

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.decode(self.project(self.features(waveforms)))

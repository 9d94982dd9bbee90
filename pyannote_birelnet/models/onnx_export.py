"""Export segmentation and embedding Models to ONNX, from their torch modules."""

import warnings
from importlib.util import find_spec
from typing import Any

import torch
from pyannote.audio import Model
from pyannote.audio.models.embedding.wespeaker import BaseWeSpeakerResNet
from pyannote.audio.models.segmentation import PyanNet
from torch import Tensor, nn

from pyannote_birelnet.errors import BirelnetError, format_cause
from pyannote_birelnet.models.checkpoint import copy_model

# Tracing fixes the size of an axis whose example size is 0 or 1.
EXAMPLE_BATCH_SIZE = 2
EXAMPLE_FRAME_COUNT = 50


def check_onnx_installed() -> None:
    """Raise a `BirelnetError` unless the `onnx` extra is installed."""
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise BirelnetError("ONNX export needs an extra: pip install 'pyannote-birelnet[onnx]'")


def export_segmentation(model: Model) -> bytes:
    """Export waveforms (batch, 1, samples) to scores (batch, frames, classes).

    The number of samples is fixed at the model's chunk duration.
    """
    inputs = {"waveforms": _create_example_waveforms(model)}
    model = copy_model(model).cpu()
    if isinstance(model, PyanNet):
        model.sincnet.conv1d[0] = _convert_filterbank(model.sincnet.conv1d[0])
    return _export_module(model, inputs, {"waveforms": {0: "batch"}}, "scores")


def _convert_filterbank(encoder: Any) -> nn.Conv1d:
    """Evaluate SincNet's parametric filters, which the exporter cannot trace, as a convolution."""
    filters = encoder.get_filters().detach()  # (num_filters, 1, kernel_size)
    convolution = nn.Conv1d(1, len(filters), filters.shape[-1], encoder.stride, bias=False)
    convolution.weight = nn.Parameter(filters)
    return convolution


def export_embedding(model: Model) -> bytes:
    """Export waveforms (batch, 1, samples) and weights (batch, frames) to (batch, dimension).

    The weights select one speaker's frames, at any frame rate. A WeSpeaker ResNet takes `fbank`
    (batch, fbank_frames, mels) from `model.compute_fbank` instead of waveforms, because
    torchaudio's Kaldi features cannot be traced with dynamic sizes.
    """
    waveforms = _create_example_waveforms(model)
    weights = torch.ones(EXAMPLE_BATCH_SIZE, EXAMPLE_FRAME_COUNT)
    dynamic_axes = {
        "waveforms": {0: "batch", 2: "samples"},
        "fbank": {0: "batch", 1: "fbank_frames"},
        "weights": {0: "batch", 1: "frames"},
    }
    model = copy_model(model).cpu()
    if isinstance(model, BaseWeSpeakerResNet):
        inputs = {"fbank": model.compute_fbank(waveforms), "weights": weights}
        return _export_module(_FbankResNet(model).eval(), inputs, dynamic_axes, "embeddings")
    inputs = {"waveforms": waveforms, "weights": weights}
    return _export_module(model, inputs, dynamic_axes, "embeddings")


class _FbankResNet(nn.Module):
    def __init__(self, model: BaseWeSpeakerResNet) -> None:
        super().__init__()
        self.resnet = model.resnet

    def forward(self, fbank: Tensor, weights: Tensor) -> Tensor:
        return self.resnet(fbank, weights=weights)[1]


def _create_example_waveforms(model: Model) -> Tensor:
    sample_count = round(model.specifications.duration * model.hparams.sample_rate)
    return torch.zeros(EXAMPLE_BATCH_SIZE, 1, sample_count)


def _export_module(
    module: nn.Module,
    inputs: dict[str, Tensor],
    dynamic_axes: dict[str, dict[int, str]],
    output_name: str,
) -> bytes:
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                module,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=[output_name],
                dynamic_shapes=tuple(dynamic_axes[name] for name in inputs),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = format_cause(error.__cause__ or error)
        raise BirelnetError(f"cannot export {type(module).__name__} to ONNX: {cause}") from error
    # The exporter's metadata holds stack traces, and so the absolute paths of source files.
    program.model.graph.metadata_props.clear()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return program.model_proto.SerializeToString()

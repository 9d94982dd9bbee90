"""Select the data type in which a pipeline's networks compute their products."""

from collections.abc import Collection

import torch
from pyannote.audio import Model

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.models.embedding import EmbeddingModel
from pyannote_birelnet.models.segmentation import SegmentationModel
from pyannote_birelnet.nn import hardware
from pyannote_birelnet.nn.quantization import supports_int8

PRECISIONS = (*hardware.PRECISIONS, "int8")


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise BirelnetError(f"precision must be one of {', '.join(PRECISIONS)}, got {precision}")


def select_dtype(precision: str, models: Collection[Model]) -> torch.dtype:
    """Resolve one of `PRECISIONS` for models that are on one device.

    On a CPU without bfloat16, "auto" is int8 for the architectures whose DER was measured with it.
    """
    device = next(iter(models)).device
    has_int8 = device.type == "cpu" and supports_int8()
    if precision == "int8":
        if not has_int8:
            raise BirelnetError(f"precision int8 needs an x86 CPU with AVX2, got device {device}")
        return torch.int8
    dtype = hardware.resolve_precision(precision, device)
    is_automatic = precision == "auto" and dtype == torch.float32 and has_int8
    return torch.int8 if is_automatic and all(map(_is_validated_for_int8, models)) else dtype


def _is_validated_for_int8(model: Model) -> bool:
    if isinstance(model, SegmentationModel):
        frontend_config = model.hparams["frontend"]["config"] or {}
        return frontend_config.get("model_type") == "whisper" and model.specifications.powerset
    return isinstance(model, EmbeddingModel)

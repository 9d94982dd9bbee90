"""Write a self-contained pipeline directory, optionally with ONNX models."""

from pathlib import Path

from pyannote.audio import Model, Pipeline

from pyannote_birelnet.files import lock_directory, prepare_output_directory
from pyannote_birelnet.models import onnx_export
from pyannote_birelnet.pipelines.directory import (
    PipelineLike,
    as_pipeline,
    load,
    prepare_replacements,
    write_pipeline,
)

ONNX_EXPORTERS = {
    "segmentation": onnx_export.export_segmentation,
    "embedding": onnx_export.export_embedding,
}


def export(
    output: str | Path,
    pipeline: PipelineLike = None,
    segmentation: Model | str | Path | None = None,
    onnx: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a pipeline directory that loads without network access, and return its path.

    Args:
        pipeline: A pipeline, or its directory or hub id. The default is the bundled pipeline.
        segmentation: A Model or Lightning checkpoint that replaces the segmentation model. All
            other parts and hyperparameters are kept.
        onnx: Also writes `segmentation/model.onnx` and `embedding/model.onnx`.
        overwrite: Atomically replaces the pipeline in `output`, and keeps all other files there.
    """
    directory = Path(output)
    if onnx:
        onnx_export.check_onnx_installed()
    with lock_directory(directory):
        prepare_output_directory(directory, overwrite)
        if isinstance(pipeline, Pipeline):
            pipeline = as_pipeline(pipeline)
            replacements = prepare_replacements(pipeline.get_parts(), segmentation=segmentation)
            pipeline = pipeline.copy(**replacements)
        else:
            pipeline = load(pipeline, device="cpu", segmentation=segmentation)
        models = pipeline.get_models() if onnx else {}
        onnx_models = {part: ONNX_EXPORTERS[part](model) for part, model in models.items()}
        return write_pipeline(pipeline, directory, overwrite, onnx_models=onnx_models)

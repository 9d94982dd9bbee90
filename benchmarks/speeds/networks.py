"""Whole pipelines against the stock one with the same models, on a real recording's speech."""

import numpy as np
import torch
from pyannote.audio.pipelines import SpeakerDiarization
from speeds import models
from speeds.clock import time_call
from speeds.recordings import load_conversation

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, crop_turns, from_annotation
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.metrics.scoring import Comparison
from pyannote_birelnet.nn.hardware import has_cpu_bfloat16
from pyannote_birelnet.nn.quantization import supports_int8
from pyannote_birelnet.training.recipe import load_recipe


@torch.inference_mode()
def find_fastest_batch_size(model, sizes):
    x = 0.1 * torch.randn(max(sizes), 1, 10 * SAMPLE_RATE)
    model(x[:1])
    return min(sizes, key=lambda size: time_call(model, x[:size])[0] / size)


class PipelineBenchmark:
    def __init__(self, segmentation, directory, duration):
        self.file, self.turns = load_conversation(directory, duration)
        self.parts = {
            "segmentation": segmentation,
            "embedding": models.build_resnet(),
            "plda": models.build_plda(1),
        }

    def install_oracle(self):
        self.oracle = models.OracleOutputHook(self.parts["segmentation"], self.turns)

    def run_baseline(self, batch_sizes):
        segmentation_size = find_fastest_batch_size(self.parts["segmentation"], batch_sizes)
        embedding_size = find_fastest_batch_size(self.parts["embedding"], (1, 2, 8))
        self.install_oracle()
        stock = SpeakerDiarization(**self.parts, embedding_exclude_overlap=True)
        stock.segmentation_batch_size = segmentation_size
        stock.embedding_batch_size = embedding_size
        self.baseline = self.run_pipeline(stock.instantiate(stock.default_parameters()))
        sizes = (segmentation_size, embedding_size)
        print(f"  stock, batches of {sizes}: {self.baseline[0]:.1f} s", flush=True)
        return stock

    def run_pipeline(self, pipeline):
        """Return the elapsed seconds, the turns and the embeddings."""
        num_samples = self.file["waveform"].shape[1]
        model = self.parts["segmentation"]
        self.oracle.reset(ChunkLayout.from_model(model, num_samples, pipeline.segmentation_step))
        artifacts = {}

        def store_artifact(step_name, artifact, **_):
            artifacts[step_name] = artifact

        seconds, output = time_call(lambda: pipeline(self.file, hook=store_artifact))
        turns = crop_turns(
            from_annotation(output.speaker_diarization), 0, num_samples / SAMPLE_RATE
        )
        return seconds, turns, artifacts["embeddings"]

    def compare_with_baseline(self, name, pipeline):
        seconds, turns, embeddings = self.run_pipeline(pipeline)
        stock_seconds, stock_turns, stock_embeddings = self.baseline
        line = f"  {name}: {seconds:.1f} s; ratio {stock_seconds / seconds:.1f}"
        if embeddings.shape == stock_embeddings.shape:
            der = Comparison(stock_turns, turns, [Turn(0, 1e6, "")]).score().der
            is_active = embeddings.any(2)
            expected = stock_embeddings[is_active]
            distances = np.linalg.norm(embeddings[is_active] - expected, axis=1)
            error = (distances / np.linalg.norm(expected, axis=1)).max()
            line += f"; DER against stock {der:.2f}; embeddings within {error:.1e}"
        print(line, flush=True)

    def compare_at_same_step(self, batch_sizes, target):
        stock = self.run_baseline(batch_sizes)
        is_supported = {"float32": True, "bfloat16": has_cpu_bfloat16(), "int8": supports_int8()}
        for precision in is_supported:
            name = f"same step, {precision} (target {target})"
            if is_supported[precision]:
                self.compare_with_baseline(name, birelnet.accelerate(stock, precision))
            else:
                print(f"  {name}: not run, needs a CPU that has it")

    def build_default_pipeline(self):
        return birelnet.DiarizationPipeline(**self.parts, **load_recipe("paper").pipeline)


def benchmark_paper(directory, duration):
    benchmark = PipelineBenchmark(models.biretnet(), directory, duration)
    benchmark.compare_at_same_step((1, 2), 6)
    benchmark.compare_with_baseline(
        "default step and precision", benchmark.build_default_pipeline()
    )


def benchmark_community(directory, duration):
    PipelineBenchmark(models.build_pyannet(), directory, duration).compare_at_same_step(
        (1, 8, 32), 8
    )

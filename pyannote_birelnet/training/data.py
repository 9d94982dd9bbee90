"""The data of a training run: labelled datasets, and corpora to simulate from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pyannote_birelnet.data.dataset import (
    Dataset,
    DatasetLike,
    complete_split,
    open_datasets,
    parse_weights,
)
from pyannote_birelnet.data.recording import Chunk, ChunkSource, Recordings, WeightedSources
from pyannote_birelnet.data.validation import validate_datasets
from pyannote_birelnet.errors import BirelnetError, raise_errors
from pyannote_birelnet.files import find_files
from pyannote_birelnet.simulation.augmentation import AugmentedSource
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.simulation.render import render_mixture
from pyannote_birelnet.simulation.simulator import Simulator
from pyannote_birelnet.simulation.writing import write_conversations
from pyannote_birelnet.training.recipe import Recipe, Segmentation

SIMULATED_EPOCH_SIZE = 4096  # chunks
PLDA_CONVERSATION_DURATION = 40  # seconds


def is_corpus(dataset: object, allow_bare: bool) -> bool:
    """Distinguish a directory with unlabelled speaker directories in speech/ from a dataset.

    With `allow_bare`, the speaker directories may lie in the directory itself.
    """
    if not isinstance(dataset, str | Path) or not Path(dataset).is_dir():
        return False
    if not Path(dataset, "speech").is_dir():
        return allow_bare and not find_files(Path(dataset), {".rttm", ".textgrid"})
    labels = [*find_files(Path(dataset, "speech"), {".rttm"}), *Path(dataset).glob("*.rttm")]
    return not labels


def open_chunk_source(source: Any, duration: float) -> tuple[ChunkSource, list[Chunk]]:
    """Return the training source and the validation chunks of a task's `source` argument."""
    if hasattr(source, "sample_chunk"):
        return source, []
    data = TrainingData.open(source, 0, None, None, None, held_out_ratio=0)
    config = Segmentation(duration=duration)
    return data.make_chunk_source(config)[0], data.make_validation_chunks(config)


@dataclass
class TrainingData:
    datasets: list[Dataset]
    corpora: list[tuple[Path, float | None]]  # each with its weight
    speaker_depth: int | None = None
    cache: Path | None = None  # the directory of decoded audio

    @classmethod
    def open(
        cls,
        datasets: DatasetLike,
        seed: int,
        channel: int | None,
        database: str | Path | None,
        speaker_depth: int | None,
        allow_bare: bool = False,
        held_out_ratio: float = 0.1,
    ) -> "TrainingData":
        """Read all labels, and draw a missing dev or test split with `held_out_ratio` each."""
        data = cls([], [], speaker_depth)
        ratios = dict.fromkeys(("dev", "test"), held_out_ratio) if held_out_ratio else {}
        for source, weight in parse_weights(datasets):
            if is_corpus(source, allow_bare and not data.corpora):
                data.corpora.append((Path(str(source)), weight))
                continue
            (dataset,) = open_datasets(source, channel, database)
            data.datasets.append(complete_split(replace(dataset, weight=weight), ratios, seed))
        if not data.corpora and not any(dataset.subset("train") for dataset in data.datasets):
            raise BirelnetError("there is nothing to train on: all recordings are dev or test")
        return data

    def validate(self, progress: bool) -> None:
        """Decode every labelled recording, so that none fails in the middle of a run."""
        if self.datasets:
            report = validate_datasets(self.datasets, progress=progress, cache=self.cache)
            raise_errors(report.problems)

    def make_simulator(
        self, corpus: Path, split: str, conditions: Conditions, speaker_count: int | None = None
    ) -> Simulator:
        simulator = Simulator.from_directory(
            corpus, split, conditions, self.speaker_depth, self.cache
        )
        return replace(simulator, speaker_count=speaker_count)

    def make_chunk_source(
        self, config: Segmentation, simulated_only: bool = False, preload: bool = False
    ) -> tuple[ChunkSource, int]:
        """Return the source of training chunks, and the number of chunks in an epoch."""
        sources: list[Any] = []
        weights = []
        sizes = []
        for dataset in [] if simulated_only and self.corpora else self.datasets:
            if dataset.subset("train"):
                recordings = Recordings(dataset.subset("train"), self.cache)
                sources.append(AugmentedSource(recordings, config.augment))
                sizes.append(recordings.seconds / config.duration)
                weights.append(dataset.weight or sizes[-1])
        corpus_size = sum(sizes) or SIMULATED_EPOCH_SIZE  # by default, as much as all datasets
        for corpus, weight in self.corpora:
            simulator = self.make_simulator(
                corpus, "train", config.conditions, config.simulated_speakers
            )
            if preload:
                simulator.speech.preload()
            sources.append(simulator)
            sizes.append(corpus_size)
            weights.append(weight or corpus_size)
        return WeightedSources(sources, weights), round(sum(sizes))

    def make_validation_chunks(self, config: Segmentation) -> list[Chunk]:
        """Return fixed chunks, equally many from each dev split."""
        splits = [dataset.subset("dev") for dataset in self.datasets if dataset.subset("dev")]
        count = max(1, config.validation_size // max(1, len(splits) + len(self.corpora)))
        chunks = []
        for recordings in splits:
            chunks += Recordings(recordings, self.cache).tile_chunks(config.duration, count)
        rng = np.random.default_rng(0)
        for corpus, _ in self.corpora:
            simulator = self.make_simulator(
                corpus, "dev", config.conditions, config.simulated_speakers
            )
            plans = [simulator.sample_chunk(rng, config.duration) for _ in range(count)]
            chunks += [Chunk(render_mixture(plan), plan.turns) for plan in plans]
        return chunks

    def iterate_conversations(
        self, conditions: Conditions, simulated_count: int
    ) -> Iterator[Chunk]:
        """Yield each training recording whole, then `simulated_count` from each corpus."""
        for dataset in self.datasets:
            for recording in dataset.subset("train"):
                yield Chunk(recording.read(self.cache).astype(np.float32), recording.turns)
        rng = np.random.default_rng(0)
        for corpus, _ in self.corpora:
            simulator = self.make_simulator(corpus, "train", conditions)
            speaker_count = min(2, len(simulator.speech.names))
            for _ in range(simulated_count):
                yield simulator.simulate_conversation(
                    rng, PLDA_CONVERSATION_DURATION, speaker_count, sampling_exponent=0.75
                )

    def get_tuning_datasets(self, directory: Path, recipe: Recipe) -> list[Dataset]:
        """Return the datasets or, if none has a dev split, simulated ones in `directory`."""
        if any(dataset.subset("dev") for dataset in self.datasets) or not self.corpora:
            return self.datasets
        config = recipe.segmentation
        for seed, split in enumerate(("dev", "test")):
            simulator = self.make_simulator(self.corpora[0][0], split, config.conditions)
            max_speakers = min(config.simulated_speakers or 5, len(simulator.speech.names))
            min_speakers = min(config.simulated_speakers or 2, max_speakers)
            write_conversations(
                simulator,
                directory / split,
                recipe.simulated.conversations,
                recipe.simulated.duration,
                (min_speakers, max_speakers),
                seed,
            )
        return open_datasets(directory)

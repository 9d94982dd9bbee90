"""The pipelines that `adapt` compares, and the choice among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyannote.audio import Model
from pyannote.audio.core.plda import PLDA

from pyannote_birelnet.metrics.scoring import Score
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.training.recipe import Recipe
from pyannote_birelnet.tuning.objective import Objective
from pyannote_birelnet.tuning.search import search
from pyannote_birelnet.tuning.significance import DERChange, compare_scores

STARTING_PIPELINE = "the starting pipeline"
HALF_FINE_TUNED = "half fine-tuned"  # the mean of the starting and the fine-tuned weights
FINE_TUNED = "fine-tuned"
# Seconds of error by which the fully fine-tuned weights must beat the other candidates, since they
# overfit more often. Chosen on six HarperValleyBank calls.
FINE_TUNED_MARGIN = 5.0
MAX_MARGIN_RATIO = 0.25  # of the starting pipeline's error, so that short recordings can reach it


@dataclass(frozen=True)
class AdaptationResult:
    pipeline: BasePipeline
    change: DERChange  # on the test recordings, which nothing was trained or tuned on
    kept: str  # the name of the chosen candidate
    candidates: dict[str, float]  # each candidate's DER on the `chosen_by` recordings
    chosen_by: str  # "dev" or "test"
    test: list[str]  # recording names

    @property
    def before(self) -> float:
        return self.change.before

    @property
    def after(self) -> float:
        return self.change.after

    def __str__(self) -> str:
        lines = [f"DER on the {self.chosen_by} recordings:"]
        lines += [f"  {der:5.1f}  {name}" for name, der in self.candidates.items()]
        lines.append(f"DER on {len(self.test)} held-out recordings: {self.change}.")
        if self.kept == STARTING_PIPELINE:
            lines.append("Nothing beat the starting pipeline, so it was kept.")
        elif self.chosen_by == "test":
            lines.append(f"Kept: {self.kept}. It was chosen on them, so the gain is optimistic.")
        else:
            lines.append(f"Kept: {self.kept}.")
        return "\n".join(lines)


@dataclass(frozen=True)
class Candidate:
    name: str
    pipeline: BasePipeline
    validation_der: float  # on the tuning recordings; cross-validated if it was tuned on them
    test_scores: list[Score]


@dataclass(frozen=True)
class Objectives:
    """One pipeline's objectives on the tuning recordings and on the test recordings."""

    tuning: Objective
    test: Objective

    def with_segmentation(self, model: Model, progress: bool) -> "Objectives":
        """Run the networks again on the same recordings, with another segmentation model."""
        pipeline = self.tuning.pipeline.copy(segmentation=model)
        return Objectives(
            Objective(pipeline, self.tuning.get_datasets(), progress=progress),
            Objective(pipeline, self.test.get_datasets(), progress=progress),
        )

    def with_plda(self, plda: PLDA) -> "Objectives":
        return Objectives(self.tuning.with_plda(plda), self.test.with_plda(plda))


def generate_candidates(
    name: str, objectives: Objectives, plda: PLDA | None, recipe: Recipe, timeout: float | None
) -> Iterator[Candidate]:
    """Yield the pipeline of `objectives`, then the same tuned, with its own and with `plda`."""
    tuning = objectives.tuning
    yield Candidate(name, tuning.pipeline, tuning()["der"], objectives.test.score_recordings())
    if not recipe.trials:
        return
    variants = {"tuned": objectives}
    if plda is not None:
        variants["adapted PLDA, tuned"] = objectives.with_plda(plda)
    for suffix, variant in variants.items():
        _, selection = search(variant.tuning, recipe.trials, recipe.seed, seconds=timeout)
        yield Candidate(
            f"{name}, {suffix}",
            variant.tuning.pipeline.with_hyperparameters(selection.hyperparameters),
            (selection.cross_validated or selection.in_sample).after,
            variant.test.score_recordings(selection.hyperparameters),
        )


def choose_candidate(
    candidates: Sequence[Candidate], objectives: Objectives, has_dev: bool
) -> AdaptationResult:
    """Choose by the dev recordings or, without any, by the test recordings.

    The first candidate is the starting pipeline. It is kept unless the choice has a lower DER on
    the test recordings.
    """
    start = candidates[0]
    test = objectives.test
    test_ders = {c.name: test.summarize_scores(c.test_scores)["der"] for c in candidates}
    ders = {c.name: c.validation_der for c in candidates} if has_dev else test_ders
    speech_seconds = (objectives.tuning if has_dev else test)()["speech_seconds"]
    margin = 100 * FINE_TUNED_MARGIN / max(speech_seconds, 1.0)
    margin = min(margin, MAX_MARGIN_RATIO * ders[start.name])
    chosen = min(
        (candidate for candidate in candidates if ders[candidate.name] < ders[start.name]),
        key=lambda candidate: ders[candidate.name] + margin * candidate.name.startswith(FINE_TUNED),
        default=start,
    )
    if test_ders[chosen.name] >= test_ders[start.name]:
        chosen = start
    return AdaptationResult(
        chosen.pipeline,
        compare_scores(test, start.test_scores, chosen.test_scores),
        chosen.name,
        ders,
        "dev" if has_dev else "test",
        [cached.recording.name for cached in test.recordings],
    )

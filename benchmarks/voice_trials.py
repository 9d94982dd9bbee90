"""Speaker identification trials, shared by benchmarks/voices.py and tools/fit_identification.py.

Each speaker's audio is split in two. The first half is simulated as monologues for enrollment and
the second half as conversations, so the words, the room, the noise and the channel all differ.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.rttm import read_rttm
from pyannote_birelnet.annotations.turns import Turn, merge_turns
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.identification.matching import SpeakerIdentifier
from pyannote_birelnet.identification.scoring import SpeakerScorer
from pyannote_birelnet.identification.voices import EnrolledSpeaker, describe_embedding_model
from pyannote_birelnet.metrics.scoring import Comparison
from pyannote_birelnet.migrations.voices import migrate_embedding
from pyannote_birelnet.simulation.corpus import SpeechCorpus

MIN_SPEAKER_SECONDS = 24
ENROLLMENT_SECONDS = 20
CONVERSATION_SECONDS = 45
MAX_FILES_PER_SPEAKER = 8
ENROLLED_COUNT = 10
GALLERY_COUNT = 20  # random sets of enrolled speakers


@dataclass
class Conversation:
    embeddings: np.ndarray  # (num_found_speakers, dimension)
    found_speakers: list[str | None]  # the reference speaker of each row
    reference_speakers: set[str]


@dataclass
class Trials:
    enrollments: dict[str, list[np.ndarray]]  # each speaker's alternative enrollments
    conversations: list[Conversation]


def read_speakers(corpus: Path, split: str) -> Iterator[np.ndarray]:
    """Yield each speaker's concatenated audio."""
    speech = SpeechCorpus(corpus / "speech", split)
    for name in speech.names:
        paths = speech.files[name][:MAX_FILES_PER_SPEAKER]
        yield np.concatenate([read_audio(path) for path in paths])


def simulate_recordings(
    corpus: Path, waveforms: list[np.ndarray], **options: object
) -> Iterator[tuple[Path, list[Turn]]]:
    """Yield simulated recordings of the speakers in `waveforms`, who are labelled by index."""
    with TemporaryDirectory() as temporary:
        source = Path(temporary, "corpus")
        for index, waveform in enumerate(waveforms):
            (source / f"speech/{index}").mkdir(parents=True)
            write_wav(source / f"speech/{index}/speech.wav", waveform)
        for name in ("noise", "rooms"):
            if (corpus / name).is_dir():
                (source / name).symlink_to((corpus / name).resolve())
        output = Path(temporary, "recordings")
        for path in birelnet.simulate(source, output, conditions={"speed": 0}, **options):
            labels = read_rttm(path.with_suffix(".rttm"))
            yield path, merge_turns(label.turn for label in labels)


def create_trials(
    corpus: Path, split: str, count: int, pipeline, enrollment_pipeline=None
) -> Trials:
    """Diarize `count` conversations and twice as many enrollment monologues."""
    enrollment_pipeline = enrollment_pipeline or pipeline
    source, target = (describe_embedding_model(x).digest for x in (enrollment_pipeline, pipeline))
    min_length = MIN_SPEAKER_SECONDS * SAMPLE_RATE
    waveforms = [audio for audio in read_speakers(corpus, split) if len(audio) >= min_length]
    first_halves = [audio[: len(audio) // 2] for audio in waveforms]
    second_halves = [audio[len(audio) // 2 :] for audio in waveforms]
    trials = Trials({}, [])
    for path, turns in simulate_recordings(
        corpus, first_halves, count=2 * count, duration=ENROLLMENT_SECONDS, speakers=(1, 1), seed=1
    ):
        embeddings = enrollment_pipeline(path, max_speakers=1).speaker_embeddings
        if turns and len(embeddings):
            embedding = migrate_embedding(embeddings[0], source, target)
            trials.enrollments.setdefault(turns[0].speaker, []).append(embedding)
    for path, turns in simulate_recordings(
        corpus, second_halves, count=count, duration=CONVERSATION_SECONDS, speakers=(2, 4), seed=2
    ):
        output = pipeline(path)
        mapping = Comparison(turns, output.turns(), [Turn(0, output.duration, "")]).mapping
        found_speakers = [mapping.get(label) for label in output.speaker_diarization.labels()]
        reference_speakers = {turn.speaker for turn in turns}
        trials.conversations.append(
            Conversation(output.speaker_embeddings, found_speakers, reference_speakers)
        )
    return trials


def measure_error_rates(
    trials: Trials, scorer: SpeakerScorer, threshold: float
) -> tuple[float, float]:
    """Return wrong names per appearance, and missed names per appearance of an enrolled speaker.

    A speaker whom the diarization does not find counts as missed.
    """
    rng = np.random.default_rng(0)
    counts = Counter()
    for _ in range(GALLERY_COUNT):
        names = rng.permutation(sorted(trials.enrollments))[:ENROLLED_COUNT].tolist()
        voices = [EnrolledSpeaker(name, rng.choice(trials.enrollments[name])) for name in names]
        identifier = SpeakerIdentifier(voices, scorer, threshold)
        for conversation in trials.conversations:
            embeddings = {str(row): value for row, value in enumerate(conversation.embeddings)}
            new_labels, scores = identifier.identify_speakers(embeddings)
            counts["appearances"] += len(conversation.reference_speakers)
            counts["enrolled"] += len(conversation.reference_speakers.intersection(names))
            for row, name in new_labels.items():
                speaker = conversation.found_speakers[int(row)]
                if speaker is not None and name in scores:
                    counts["correct" if name == speaker else "wrong"] += 1
    return counts["wrong"] / counts["appearances"], 1 - counts["correct"] / counts["enrolled"]


def find_threshold(trials: Trials, scorer: SpeakerScorer, wrong_name_rate: float) -> float:
    """Return the lowest threshold with at most `wrong_name_rate`, by bisection."""
    low = 0.0
    high = 1.0
    while high - low > 0.002:
        middle = (low + high) / 2
        if measure_error_rates(trials, scorer, middle)[0] > wrong_name_rate:
            low = middle
        else:
            high = middle
    return high

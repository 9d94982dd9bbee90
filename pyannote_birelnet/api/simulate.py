"""Write a dataset of simulated conversations."""

from dataclasses import fields
from pathlib import Path

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import lock_directory, prepare_output_directory
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.simulation.simulator import Simulator
from pyannote_birelnet.simulation.writing import write_conversations

MAX_DURATION = 4 * 3600  # seconds; a conversation is held in memory


def simulate(
    speech: str | Path,
    output: str | Path,
    count: int = 10,
    duration: float = 60.0,
    speakers: tuple[int, int] = (2, 4),
    split: str | None = None,
    seed: int = 0,
    conditions: dict[str, float] | None = None,
    speaker_depth: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> list[Path]:
    """Write `count` WAV files of `duration` seconds, each with its RTTM, and return their paths.

    Args:
        speech: Speaker directories, or a directory with speech/ and any of noise/, music/, rooms/
            and turns/.
        speakers: The minimum and the maximum number of speakers in a conversation.
        split: Use only the train, dev or test speakers and sounds. Training never uses the
            last two.
        conditions: Changes to the probabilities in `Conditions`.
        speaker_depth: How many levels down the speaker directories lie, if they are nested.
    """
    if count < 1:
        raise BirelnetError(f"count must be at least 1, got {count}")
    if not 1 <= duration <= MAX_DURATION:
        raise BirelnetError(f"duration must be between 1 and {MAX_DURATION} s, got {duration}")
    if not 0 <= speakers[0] <= speakers[1]:
        raise BirelnetError(f"speakers must be (minimum, maximum), got {speakers}")
    names = [field.name for field in fields(Conditions)]
    for name, probability in (conditions or {}).items():
        if name not in names:
            raise BirelnetError(f"a condition must be one of {', '.join(names)}, got {name}")
        if not (isinstance(probability, int | float) and 0 <= probability <= 1):
            raise BirelnetError(f"{name} must be between 0 and 1, got {probability!r}")
    simulator = Simulator.from_directory(
        Path(speech), split, Conditions(**(conditions or {})), speaker_depth
    )
    output_directory = Path(output)
    prepare_output_directory(output_directory, overwrite)
    with lock_directory(output_directory):
        return write_conversations(
            simulator, output_directory, count, duration, speakers, seed, progress
        )

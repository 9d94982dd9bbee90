"""The acoustic conditions of simulated conversations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conditions:
    """The probability that a conversation has each effect."""

    room: float = 0.5
    noise: float = 0.5
    music: float = 0.12
    telephone: float = 0.25
    bursts: float = 0.5  # unlabelled knocks, breaths and other short sounds
    distant_talker: float = 0.15  # faint and unlabelled
    microphones: float = 0.0  # one for each speaker, instead of one for all
    speed: float = 0.6  # for each speaker: up to 14% faster or slower
    real_turns: float = 1.0  # the others are sampled
    meetings: float = 0.0  # spontaneous style, with hesitations, backchannels and loose labels
    calls: float = 0.0  # on the telephone, with tight labels
    distortion: float = 0.0  # clipping, quantization or compression
    tones: float = 0.0  # unlabelled beeps and rings

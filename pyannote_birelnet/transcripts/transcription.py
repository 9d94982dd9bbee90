"""Transcribe the speech that the diarization found."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.annotations.writers import AttributedSegment
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.loudness import normalize_loudness
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.assignment import assign_speakers_to_words
from pyannote_birelnet.transcripts.cues import group_words_into_cues
from pyannote_birelnet.transcripts.packing import find_speech_spans, pack_spans
from pyannote_birelnet.transcripts.timing import repair_times

if TYPE_CHECKING:
    import torch

DEFAULT_MODEL = "openai/whisper-large-v3-turbo"
# Whisper can skip a sentence or end early. A window is decoded again in halves if it has no word
# for this many seconds. In 9 complete windows of 6 conversations, the longest gap was 3.1 s.
MAX_GAP = 3.0
MAX_GAP_ON_RETRY = 5.0  # higher, so that laughter or music is not decoded over and over
MIN_SPLIT_SIZE = 5 * SAMPLE_RATE  # samples; a shorter window is not split


class Transcriber:
    """A Whisper model that transcribes diarized recordings.

    Args:
        model: A Whisper checkpoint in transformers' format: a hub id or a directory.
        language: A code or an English name. By default, it is detected once for each recording.
        device: By default, a CUDA GPU if there is one.
        precision: "auto", "float32", "bfloat16" or "float16".
        token: The Hugging Face access token.
        cache_dir: The directory for downloads.
    """

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        language: str | None = None,
        device: "str | torch.device | None" = None,
        *,
        precision: str = "auto",
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
    ) -> None:
        # Imported on use, because torch and transformers take seconds to import.
        from pyannote_birelnet.nn.hardware import resolve_precision, select_device
        from pyannote_birelnet.transcripts.checkpoint import load_whisper
        from pyannote_birelnet.transcripts.recognition import WhisperRecognizer, get_language_code

        self.language = get_language_code(language) if language else None
        device = select_device(device)
        dtype = resolve_precision(precision, device)
        self.recognizer = WhisperRecognizer(load_whisper(model, token, cache_dir), device, dtype)
        if self.language and self.language not in self.recognizer.languages:
            raise BirelnetError(f"the model {model} does not support the language {language!r}")

    def transcribe(
        self,
        waveform: Waveform,
        turns: Sequence[Turn],
        progress: Callable[[int, int], None] | None = None,
    ) -> tuple[list[AttributedSegment], list[AttributedSegment]]:
        """Return the cues and the words spoken during `turns`, with their speakers.

        Args:
            waveform: Mono audio at 16 kHz.
            turns: Preferably the exclusive diarization, which decides who gets overlapped words.
            progress: Called after each batch with the completed and the total samples of speech.
        """
        windows = pack_spans(find_speech_spans(waveform, turns))
        total_size = sum(window.size for window in windows)
        queue = deque((window, MAX_GAP) for window in windows)
        language = self.language
        completed = []
        while queue:
            batch = [queue.popleft() for _ in range(min(len(queue), self.recognizer.batch_size))]
            samples = [normalize_loudness(window.read_samples(waveform)) for window, _ in batch]
            recognitions, language = self.recognizer.recognize(samples, language)
            for (window, max_gap), recognition in zip(batch, recognitions, strict=True):
                if recognition.longest_gap <= max_gap or window.size < MIN_SPLIT_SIZE:
                    completed.append((window, recognition.words))
                else:
                    queue += [(half, MAX_GAP_ON_RETRY) for half in window.split(waveform)]
            if progress:
                progress(sum(window.size for window, _ in completed), total_size)
        words = [
            AttributedSegment(*window.to_recording_times(word.start, word.end), "", word.text)
            for window, window_words in sorted(completed, key=lambda item: item[0].spans[0])
            for word in window_words
        ]
        cues = group_words_into_cues(repair_times(words))
        return assign_speakers_to_words(cues, turns, len(waveform) / SAMPLE_RATE)

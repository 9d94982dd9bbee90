"""Greedy recognition of 30 s windows with transformers' Whisper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

from pyannote_birelnet.annotations.writers import UNSPACED_SCRIPT, AttributedSegment
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.alignment import compute_alignment_costs, find_token_starts
from pyannote_birelnet.transcripts.checkpoint import WhisperCheckpoint
from pyannote_birelnet.transcripts.decoder import IncrementalDecoder

FRAME_SIZE = 320  # samples of an encoder frame
MULTILINGUAL_VOCABULARY_SIZE = 51865  # English-only models have fewer tokens
MAX_BATCH_SIZE = 16
CACHE_BUDGET = 2**30  # bytes of cross-attention keys and values in a batch
# A window is non-speech if it passes both thresholds, which are openai/whisper's defaults.
NO_SPEECH_THRESHOLD = 0.6
LOG_PROBABILITY_THRESHOLD = -1.0
# Decoding is in a loop once the same tokens repeat this often, and fill this many positions.
MIN_LOOP_REPEATS = 4
MIN_LOOP_LENGTH = 32
MAX_TOKENS_PER_SECOND = 50  # ten times the rate of English, for scripts that take 3 tokens a letter


class Recognition(NamedTuple):
    words: list[AttributedSegment]  # with times from the start of the window
    # Longest time without a word onset, in seconds: 0 for non-speech, infinite after a runaway.
    longest_gap: float


@dataclass
class Hypothesis:
    index: int  # of the window in the batch
    sample_count: int
    no_speech_probability: float
    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0

    def is_speech(self) -> bool:
        is_confident = self.log_probability > LOG_PROBABILITY_THRESHOLD * len(self.tokens)
        is_confident = is_confident and not self.is_runaway()  # a loop has high probabilities
        return is_confident or self.no_speech_probability <= NO_SPEECH_THRESHOLD

    def is_runaway(self) -> bool:
        max_token_count = MAX_TOKENS_PER_SECOND * self.sample_count / SAMPLE_RATE
        return len(self.tokens) > max_token_count or count_looping_tokens(self.tokens) > 0


def count_looping_tokens(tokens: list[int]) -> int:
    """Return the number of final tokens that repeat a loop's first period, or 0 without a loop."""
    for period in range(1, len(tokens) // MIN_LOOP_REPEATS + 1):
        length = period * max(MIN_LOOP_REPEATS, math.ceil(MIN_LOOP_LENGTH / period))
        if length <= len(tokens) and tokens[-length:-period] == tokens[period - length :]:
            return length - period
    return 0


def compute_longest_gap(words: list[AttributedSegment], sample_count: int) -> float:
    """Return the longest time without a word onset in a window, in seconds."""
    times = [0.0, *(word.start for word in words), sample_count / SAMPLE_RATE]
    return float(np.diff(times).max())


def get_language_code(language: str) -> str:
    """Convert "de", "German" or "de-AT" to Whisper's code."""
    name = language.strip().lower()
    code = TO_LANGUAGE_CODE.get(name, name.replace("_", "-").partition("-")[0])
    if code not in LANGUAGES:
        raise BirelnetError(
            f"language must be a code or name that Whisper knows, such as de or German, "
            f"got {language!r}"
        )
    return code


class WhisperRecognizer:
    """A Whisper checkpoint on a device."""

    def __init__(
        self, checkpoint: WhisperCheckpoint, device: torch.device, dtype: torch.dtype
    ) -> None:
        model, processor, generation_settings = checkpoint
        config = model.config
        self.device = device
        self.dtype = dtype
        self.model = model.to(device, dtype)
        self.feature_extractor = processor.feature_extractor
        self.tokenizer = processor.tokenizer
        self.vocabulary = self.tokenizer.get_vocab()
        self.is_multilingual = config.vocab_size >= MULTILINGUAL_VOCABULARY_SIZE
        codes = LANGUAGES if self.is_multilingual else ["en"]
        self.languages = [code for code in codes if f"<|{code}|>" in self.vocabulary]
        self.end_token = self.vocabulary["<|endoftext|>"]
        # Without a list, openai/whisper uses all heads of the upper half of the layers.
        self.alignment_heads = generation_settings.get("alignment_heads") or [
            [layer, head]
            for layer in range(config.decoder_layers // 2, config.decoder_layers)
            for head in range(config.decoder_attention_heads)
        ]
        self.logit_bias = torch.zeros(config.vocab_size, device=self.device)
        self.logit_bias[generation_settings.get("suppress_tokens") or []] = -math.inf
        self.logit_bias[self.end_token + 1 :] = -math.inf  # special and timestamp tokens
        cache_size = 2 * config.decoder_layers * config.max_source_positions * config.d_model
        batch_size = CACHE_BUDGET // (cache_size * self.dtype.itemsize)
        self.batch_size = min(max(1, batch_size), MAX_BATCH_SIZE)

    @torch.inference_mode()
    def recognize(
        self, windows: Sequence[np.ndarray], language: str | None
    ) -> tuple[list[Recognition], str]:
        """Recognize a batch of waveforms of at most 30 s. Return the results and the language.

        If `language` is None, one language is detected for the whole batch.
        """
        decoder = IncrementalDecoder(self.model, self._encode(windows), self.alignment_heads)

        def append_special_token(name: str) -> Tensor:
            token = self.vocabulary[f"<|{name}|>"]
            return decoder.step(torch.full((len(windows),), token, device=self.device))

        logits = append_special_token("startoftranscript")
        no_speech_token = self.vocabulary["<|notimestamps|>"] - 1  # its name varies
        no_speech_probabilities = logits.softmax(-1)[:, no_speech_token].tolist()
        language = language or self._detect_language(logits, windows)
        if self.is_multilingual:
            append_special_token(language)
            append_special_token("transcribe")
        logits = append_special_token("notimestamps")
        hypotheses = [
            Hypothesis(index, len(samples), no_speech_probabilities[index])
            for index, samples in enumerate(windows)
        ]
        return self._decode_greedily(decoder, logits, hypotheses), language

    def _encode(self, windows: Sequence[np.ndarray]) -> Tensor:
        """Return (batch_size, num_frames, width) states. One window at a time bounds the memory."""
        states = []
        for samples in windows:
            inputs = self.feature_extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            features = inputs.input_features.to(self.device, self.dtype)
            states.append(self.model.get_encoder()(features).last_hidden_state)
        return torch.cat(states)

    def _detect_language(self, logits: Tensor, windows: Sequence[np.ndarray]) -> str:
        tokens = [self.vocabulary[f"<|{code}|>"] for code in self.languages]
        probabilities = logits[:, tokens].softmax(-1).cpu().numpy()
        weights = [len(samples) for samples in windows]
        return self.languages[np.average(probabilities, 0, weights).argmax()]

    def _decode_greedily(
        self, decoder: IncrementalDecoder, logits: Tensor, hypotheses: list[Hypothesis]
    ) -> list[Recognition]:
        recognitions = {}
        while True:
            log_probabilities, tokens = self._select_tokens(logits)
            is_full = decoder.length == self.model.config.max_target_positions
            steps = list(enumerate(zip(tokens.tolist(), log_probabilities.tolist(), strict=True)))
            for row, (token, log_probability) in reversed(steps):
                hypothesis = hypotheses[row]
                hypothesis.tokens.append(token)
                hypothesis.log_probability += log_probability
                if token == self.end_token or is_full or hypothesis.is_runaway():
                    recognitions[hypothesis.index] = self._finalize(hypothesis, decoder, row)
                    decoder.remove_row(row)
                    hypotheses[row] = hypotheses[-1]
                    hypotheses.pop()
            if not hypotheses:
                return [recognitions[index] for index in sorted(recognitions)]
            last_tokens = [hypothesis.tokens[-1] for hypothesis in hypotheses]
            logits = decoder.step(torch.tensor(last_tokens, device=self.device))

    def _select_tokens(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (batch_size,) log probabilities and indices of the likeliest tokens.

        The end token must be likelier than all others together. Where the next word is merely
        unclear, it is often the likeliest single token, and would drop the rest of the window.
        """
        log_probabilities = (logits + self.logit_bias).log_softmax(-1)
        end_scores = log_probabilities[:, self.end_token]
        end_scores.masked_fill_(end_scores < math.log(0.5), -math.inf)
        return log_probabilities.max(-1)

    def _finalize(
        self, hypothesis: Hypothesis, decoder: IncrementalDecoder, row: int
    ) -> Recognition:
        if not hypothesis.is_speech():
            return Recognition([], longest_gap=0.0)
        tokens = hypothesis.tokens[: -max(1, count_looping_tokens(hypothesis.tokens))]
        first_position = decoder.length - len(hypothesis.tokens)  # predicts the first token
        positions = slice(first_position, first_position + len(tokens) + 1)
        num_frames = math.ceil(hypothesis.sample_count / FRAME_SIZE)
        attention = decoder.compute_cross_attention(row, positions, num_frames)
        words = self.align_words(tokens, attention.cpu().numpy())
        if hypothesis.tokens[-1] != self.end_token:
            return Recognition(words, longest_gap=math.inf)
        return Recognition(words, compute_longest_gap(words, hypothesis.sample_count))

    def align_words(self, tokens: list[int], attention: np.ndarray) -> list[AttributedSegment]:
        """Merge `tokens` into words, timed by (num_heads, num_tokens + 1, num_frames) attention."""
        times = find_token_starts(compute_alignment_costs(attention)) * FRAME_SIZE / SAMPLE_RATE
        words: list[AttributedSegment] = []
        first = 0
        for stop in range(1, len(tokens) + 1):
            text = self.tokenizer.decode(tokens[first:stop], clean_up_tokenization_spaces=False)
            if text.endswith("\ufffd") and stop < len(tokens):
                continue  # the tokens end within a UTF-8 sequence
            word = AttributedSegment(float(times[first]), float(times[stop]), "", text)
            first = stop
            is_spoken = any(character.isalnum() for character in text)
            if not words or text.startswith(" ") or (is_spoken and UNSPACED_SCRIPT.match(text)):
                words.append(word)
            else:  # punctuation aligns with the following pause, so it does not extend a word
                end = word.end if is_spoken else words[-1].end
                words[-1] = words[-1]._replace(end=end, text=words[-1].text + text)
        return [word for word in words if word.text.strip()]

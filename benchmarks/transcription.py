"""Compare --transcribe with whole-file transcription followed by --transcript.

Both use the same diarization, Whisper model, precision and greedy decoding. The baseline is
transformers' speech recognition pipeline with word times. The times exclude the diarization.

The dataset needs speaker labels, but no text. A word has the right speaker
  by time: if that speaker talks at the word's midpoint, among the words within labelled speech;
  by text: if it aligns with a word of that speaker, among the words that align with a
    model-labelled transcript, which Whisper makes from each labelled speaker's turns alone.
"""

import argparse
import re
import time
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from pathlib import Path

import transformers

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.rttm import read_rttm
from pyannote_birelnet.annotations.turns import Turn, crop_turns, list_speakers
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.metrics.scoring import Comparison
from pyannote_birelnet.transcripts.assignment import assign_speakers
from pyannote_birelnet.transcripts.transcription import Transcriber


def transcribe_reference(transcriber, waveform, reference):
    words = []
    for speaker in list_speakers(reference):
        turns = [turn for turn in reference if turn.speaker == speaker]
        words += transcriber.transcribe(waveform, turns)[1]
    return sorted(words)


def count_words(words, reference, reference_words, mapping):
    counts = Counter(words=len(words))
    for word in words:
        midpoint = (word.start + word.end) / 2
        speakers = {turn.speaker for turn in reference if turn.start <= midpoint <= turn.end}
        counts["in_speech"] += bool(speakers)
        counts["right_by_time"] += mapping.get(word.speaker) in speakers
    texts, reference_texts = (
        [re.sub(r"\W", "", word.text.lower()) for word in sequence]
        for sequence in (words, reference_words)
    )
    matcher = SequenceMatcher(None, texts, reference_texts, autojunk=False)
    for index, reference_index, size in matcher.get_matching_blocks():
        for offset in range(size):
            speaker = mapping.get(words[index + offset].speaker)
            counts["aligned"] += 1
            counts["right_by_text"] += speaker == reference_words[reference_index + offset].speaker
    return counts


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset", type=Path, help="a directory of NAME.rttm and NAME.flac or such")
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--language", default="en")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--max-files", type=int, default=6)
    parser.add_argument("--max-seconds", type=int, default=90, help="of each recording")
    arguments = parser.parse_args()

    pipeline = birelnet.load(device=arguments.device)
    transcriber = Transcriber(arguments.model, arguments.language, arguments.device)
    baseline = transformers.pipeline(
        "automatic-speech-recognition",
        arguments.model,
        device=arguments.device,
        dtype=transcriber.recognizer.dtype,
    )

    def transcribe_whole_file(waveform, output):
        options = {"language": arguments.language, "num_beams": 1}
        result = baseline(waveform.copy(), return_timestamps="word", generate_kwargs=options)
        return assign_speakers(output, result).words

    def transcribe_speech(waveform, output):
        return transcriber.transcribe(waveform, output.turns(exclusive=True))[1]

    methods = {"whole file": transcribe_whole_file, "--transcribe": transcribe_speech}
    totals = defaultdict(Counter)
    duration = 0
    paths = sorted(arguments.dataset.iterdir())
    audio_paths = [path for path in paths if path.suffix in (".flac", ".opus", ".wav")]
    for path in audio_paths[: arguments.max_files]:
        waveform = read_audio(path)[: arguments.max_seconds * SAMPLE_RATE]
        region = Turn(0, len(waveform) / SAMPLE_RATE, "")
        duration += region.end
        labels = read_rttm(path.with_suffix(".rttm"))
        reference = crop_turns([label.turn for label in labels], 0, region.end)
        reference_words = transcribe_reference(transcriber, waveform, reference)
        output = pipeline.diarize_waveform(waveform, "recording")
        mapping = Comparison(reference, output.turns(), [region]).mapping
        for name, transcribe in methods.items():
            wall_start = time.perf_counter()
            cpu_start = time.process_time()
            words = transcribe(waveform, output)
            totals[name]["wall_time"] += time.perf_counter() - wall_start
            totals[name]["cpu_time"] += time.process_time() - cpu_start
            totals[name].update(count_words(words, reference, reference_words, mapping))

    print(f"{duration:.0f} s of audio, {arguments.model}, {transcriber.recognizer.dtype}\n")
    print("| Method | Words | Aligned | Right by text | Right by time | Wall s | CPU s |")
    print("|---|---|---|---|---|---|---|")
    for name, counts in totals.items():
        print(
            f"| {name} | {counts['words']} | {counts['aligned']} "
            f"| {counts['right_by_text'] / max(1, counts['aligned']):.1%} "
            f"| {counts['right_by_time'] / max(1, counts['in_speech']):.1%} "
            f"| {counts['wall_time']:.1f} | {counts['cpu_time']:.1f} |"
        )


if __name__ == "__main__":
    main()

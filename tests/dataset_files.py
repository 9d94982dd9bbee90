"""Write small datasets."""

import json

import numpy as np

from pyannote_birelnet.annotations.rttm import format_rttm
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.identity import hash_file

TURNS = [Turn(0, 2, "NA"), Turn(1, 3, "b")]
CSV = "0,2,NA\n1,3,b\n"


def write_files(root, files):
    """Write each string as text, and each number as that many seconds of noise."""
    rng = np.random.default_rng(0)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        else:
            write_wav(path, rng.normal(0, 0.1, int(content * 16000)))
    return root


def make_rttm(uri, turns=TURNS):
    return format_rttm(turns, uri)


def record_output(path, **keys):
    """List `path` in the manifest beside it, as `diarize` does."""
    with (path.parent / ".birelnet.jsonl").open("a") as file:
        file.write("\n" + json.dumps({"file": path.name, "hash": hash_file(path), **keys}))


def open_recordings(dataset, **options):
    return {one.name: one for one in open_datasets(dataset, **options)[0].recordings}

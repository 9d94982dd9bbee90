"""Convert the embeddings in voice files of earlier bundled embedding models.

`MAP_DIRECTORY` has one file for each earlier model, named by its weights digest. It holds `matrix`,
a linear map to the embeddings of the next bundled model, and that model's digest as `target`.
tools/fit_identification.py writes them.
"""

from functools import cache
from pathlib import Path

import numpy as np

MAP_DIRECTORY = Path(__file__).parent / "embedding_maps"


@cache
def _load_maps() -> dict[str, tuple[np.ndarray, str]]:
    maps = {}
    for path in MAP_DIRECTORY.glob("*.npz"):
        with np.load(path) as arrays:
            maps[path.stem] = (arrays["matrix"].astype(float), str(arrays["target"]))
    return maps


def migrate_embedding(embedding: np.ndarray, source: str, target: str) -> np.ndarray | None:
    """Compose the maps between two models' weights digests. Returns None if there are none."""
    maps = dict(_load_maps())
    while source != target:
        if source not in maps:
            return None
        matrix, source = maps.pop(source)
        embedding = embedding @ matrix
    return embedding

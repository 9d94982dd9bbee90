"""A PLDA that can be saved."""

import hashlib
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

from pyannote.audio.core.plda import PLDA

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import write_atomically

FILES = ("xvec_transform.npz", "plda.npz")


class StoredPLDA(PLDA):
    """pyannote's PLDA, which also keeps the contents of its two `FILES`."""

    def __init__(self, transform: bytes, plda: bytes) -> None:
        try:
            super().__init__(BytesIO(transform), BytesIO(plda))
        except (ValueError, KeyError, EOFError, BadZipFile) as error:
            raise BirelnetError(f"invalid PLDA files: {error}") from error
        self.contents = (transform, plda)

    def __reduce__(self) -> tuple[type, tuple[bytes, bytes]]:
        return type(self), self.contents

    def save(self, directory: Path) -> None:
        for name, content in zip(FILES, self.contents, strict=True):
            with write_atomically(directory / name) as temporary_path:
                temporary_path.write_bytes(content)


def compute_plda_digest(plda: PLDA) -> str:
    """Hash a PLDA's files or, if it keeps none, its between-class variances."""
    content = b"".join(plda.contents) if isinstance(plda, StoredPLDA) else plda.phi.tobytes()
    return hashlib.sha256(content).hexdigest()[:32]

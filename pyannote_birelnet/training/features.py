"""Keep a frozen front end's output, so that it runs less often than the back end."""

import hashlib
import random
from collections.abc import Callable

import torch
from torch import Tensor

from pyannote_birelnet.models.segmentation import SegmentationModel
from pyannote_birelnet.nn.frontends.base import Encode

NO_KEY = -1


def hash_chunk_key(key: tuple[object, ...] | None) -> int:
    """Map a chunk's key to an integer that is the same in every worker."""
    if key is None:
        return NO_KEY
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=7).digest())


def _copy_to_host(features: Tensor) -> Tensor:
    return features.to("cpu", torch.float16, copy=True)


class FeatureCache:
    """The features of recurring chunks, in float16 and in host memory, up to a size limit."""

    def __init__(self, gigabytes: float) -> None:
        self.free_bytes = gigabytes * 1e9
        self.entries: dict[int, Tensor] = {}

    def get_features(
        self, keys: list[int], waveforms: Tensor, encode: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Return `encode(waveforms)`, computing only the rows whose key is not cached."""
        rows = {index: self.entries[key] for index, key in enumerate(keys) if key in self.entries}
        if missing := [index for index in range(len(keys)) if index not in rows]:
            computed = encode(waveforms[missing])
            for index, features in zip(missing, computed, strict=True):
                rows[index] = features
                size = 2 * features.numel()
                is_new = keys[index] != NO_KEY and keys[index] not in self.entries
                if is_new and size <= self.free_bytes:
                    self.entries[keys[index]] = _copy_to_host(features)
                    self.free_bytes -= size
            if len(missing) == len(keys):
                return computed
        batch = waveforms.new_empty(len(keys), *rows[0].shape)
        for index, features in rows.items():
            batch[index] = features
        return batch


class FeatureReplayBuffer:
    """A ring buffer of the newest examples' features and targets, in host memory."""

    def __init__(self, gigabytes: float, seed: int) -> None:
        self.max_bytes = gigabytes * 1e9
        self.examples: list[tuple[Tensor, Tensor]] = []
        self.added_count = 0
        self.rng = random.Random(seed)

    def fill_batch(self, features: Tensor, targets: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Store a batch of new examples, and extend it to `size` with stored ones."""
        replayed = self.rng.sample(self.examples, min(size - len(features), len(self.examples)))
        for new_features, target in zip(features, targets, strict=True):
            stored = _copy_to_host(new_features)
            index = self.added_count % max(1, int(self.max_bytes // stored.nbytes))
            self.examples[index : index + 1] = [(stored, target.cpu())]
            self.added_count += 1
        return (
            torch.stack([*features, *(stored.to(features) for stored, _ in replayed)]),
            torch.stack([*targets, *(target.to(targets) for _, target in replayed)]),
        )


class FeatureEncoder:
    """Runs a model's front end on batches, through the cache if the front end is frozen."""

    def __init__(self, model: SegmentationModel, cache: FeatureCache) -> None:
        self.model = model
        self.cache = cache
        self.frozen_frontend: Encode | None = None

    def encode_batch(self, waveforms: Tensor, keys: Tensor) -> Tensor:
        """Map (batch, num_blocks, samples) to (batch, num_blocks * frames, layers, width)."""
        if not self.model.frontend_frozen:
            return self._encode_blocks(waveforms)
        if self.frozen_frontend is None:  # the device and the precision are known only here
            device_type = waveforms.device.type
            is_mixed = torch.is_autocast_enabled(device_type)
            dtype = torch.get_autocast_dtype(device_type) if is_mixed else torch.float32
            self.frozen_frontend = self.model.frontend.frozen(dtype)
        return self.cache.get_features(keys.tolist(), waveforms, self._encode_blocks)

    def _encode_blocks(self, waveforms: Tensor) -> Tensor:
        features = self.model.features(waveforms.flatten(0, 1)[:, None], self.frozen_frontend)
        return features.unflatten(0, waveforms.shape[:2]).flatten(1, 2)

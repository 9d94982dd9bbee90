"""Feature caches equal the front end."""

import torch

from pyannote_birelnet.training.features import FeatureCache, FeatureReplayBuffer


def test_feature_caches_match_the_front_end_and_keep_their_limit():
    x, sizes = torch.randn(4, 1, 500), []

    def encode(batch):
        sizes.append(len(batch))
        return 2 * batch

    cache = FeatureCache(2500 / 1e9)  # room for two
    for _ in range(2):
        torch.testing.assert_close(
            cache.get_features([5, -1, 6, 7], x, encode), 2 * x, atol=5e-3, rtol=0
        )
    assert sizes == [4, 2]
    replay = FeatureReplayBuffer(3000 / 1e9, seed=0)
    for number in range(9):
        features, targets = replay.fill_batch(
            torch.full((1, 500), float(number)), torch.tensor([number]), 3
        )
    assert len(replay.examples) == 3 and features[:, 0].tolist() == targets.tolist()
    assert targets[0] == 8 and min(targets) >= 5

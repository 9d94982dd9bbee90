import numpy as np

from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.end_to_end import EndToEndOutputs
from pyannote_birelnet.inference.hyperparameters import System, get_defaults
from pyannote_birelnet.inference.segmentation import Segmentation


def test_turns_follow_the_median_filter_threshold_and_bounds():
    probability = np.zeros((1, 100, 2), np.float16)
    probability[0, :60, 0] = 0.9
    probability[0, 30:35, 0] = 0
    probability[0, 10:15, 1] = 0.9
    probability[0, 50:, 1] = 0.9
    layout = ChunkLayout(160000, 160000, 160000, 0.1, 0.1)
    outputs = EndToEndOutputs(Segmentation(layout, probability > 0.5, probability), 11)
    defaults = get_defaults(System.END_TO_END)
    assert outputs.cluster_speakers(defaults).get_cluster_turns() == [(0, 6, 0), (5, 10, 1)]
    bounded = outputs.cluster_speakers(defaults, SpeakerBounds(max_speakers=1))
    assert bounded.get_cluster_turns() == [(0, 10, 0)]
    assert outputs.cluster_speakers(defaults | {"detection": 0.95}).get_turns() == []

"""Back ends: sequences of blocks, each of which maps (batch, frames, width) to the same shape.

Each takes `width` first. Some end with a LayerNorm, which is not a block.
"""

from collections.abc import Callable

from torch import nn

from pyannote_birelnet.nn.backends.attention import Attention
from pyannote_birelnet.nn.backends.biretnet import BiRetNet
from pyannote_birelnet.nn.backends.lstm import BiLSTM
from pyannote_birelnet.nn.backends.mamba import BiMamba

BACKENDS: dict[str, Callable[..., nn.Sequential]] = {
    "biretnet": BiRetNet,
    "lstm": BiLSTM,
    "attention": Attention,
    "mamba": BiMamba,
}

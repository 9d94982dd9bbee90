"""The bidirectional LSTM of pyannote's segmentation models."""

import torch
from torch import Tensor, nn


class LSTMBlock(nn.Module):
    """Each direction outputs half of the width."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        if width % 2:
            raise ValueError(f"the width must be even, got {width}")
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # many CPUs have no 16-bit LSTM at all
            return self.dropout(self.lstm(x.float())[0])


class BiLSTM(nn.Sequential):
    def __init__(self, width: int = 256, blocks: int = 4, dropout: float = 0.1) -> None:
        super().__init__(*(LSTMBlock(width, dropout) for _ in range(blocks)), nn.LayerNorm(width))

"""Incremental evaluation of the decoder of transformers' Whisper.

`generate` gives word times only with eager attention in all layers, stores every attention map,
and keeps finished sequences in the batch. This uses the same modules without those costs.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


class IncrementalDecoder:
    """The key-value caches of a batch of windows.

    Args:
        model: A WhisperForConditionalGeneration.
        encoder_states: (batch_size, num_frames, width)
        alignment_heads: The (layer, head) pairs whose cross-attention follows the speech.
    """

    def __init__(
        self, model: Any, encoder_states: Tensor, alignment_heads: list[list[int]]
    ) -> None:
        self.decoder = model.get_decoder()
        self.output_projection = model.get_output_embeddings()
        self.num_heads = model.config.decoder_attention_heads
        self.alignment_heads = alignment_heads
        self.length = 0
        # Each layer has (batch_size, num_heads, num_positions, head_width) tensors.
        attentions = [layer.encoder_attn for layer in self.decoder.layers]
        self.cross_keys = [self._project(one.k_proj, encoder_states) for one in attentions]
        self.cross_values = [self._project(one.v_proj, encoder_states) for one in attentions]
        batch_size, _, _, head_width = self.cross_keys[0].shape
        shape = (batch_size, self.num_heads, model.config.max_target_positions, head_width)
        self.keys = [encoder_states.new_empty(shape) for _ in attentions]
        self.values = [encoder_states.new_empty(shape) for _ in attentions]
        self.cross_queries = [encoder_states.new_empty(shape) for _ in attentions]

    def _project(self, projection: Any, states: Tensor) -> Tensor:
        return projection(states).unflatten(-1, (self.num_heads, -1)).transpose(1, 2).contiguous()

    def step(self, tokens: Tensor) -> Tensor:
        """Append (batch_size,) tokens, and return the (batch_size, vocabulary_size) logits."""
        position = self.length
        self.length += 1
        new = slice(position, self.length)
        states = self.decoder.embed_tokens(tokens[:, None])
        states = states + self.decoder.embed_positions.weight[position]
        for index, layer in enumerate(self.decoder.layers):
            normalized = layer.self_attn_layer_norm(states)
            self.keys[index][:, :, new] = self._project(layer.self_attn.k_proj, normalized)
            self.values[index][:, :, new] = self._project(layer.self_attn.v_proj, normalized)
            attended = F.scaled_dot_product_attention(
                self._project(layer.self_attn.q_proj, normalized),
                self.keys[index][:, :, : self.length],
                self.values[index][:, :, : self.length],
            )
            states = states + layer.self_attn.out_proj(attended.transpose(1, 2).flatten(2))

            normalized = layer.encoder_attn_layer_norm(states)
            queries = self._project(layer.encoder_attn.q_proj, normalized)
            self.cross_queries[index][:, :, new] = queries
            attended = F.scaled_dot_product_attention(
                queries, self.cross_keys[index], self.cross_values[index]
            )
            states = states + layer.encoder_attn.out_proj(attended.transpose(1, 2).flatten(2))

            normalized = layer.final_layer_norm(states)
            states = states + layer.fc2(layer.activation_fn(layer.fc1(normalized)))
        return self.output_projection(self.decoder.layer_norm(states[:, 0])).float()

    def remove_row(self, row: int) -> None:
        """Drop the sequence at index `row`. The last sequence of the batch takes that index."""
        caches = (self.cross_keys, self.cross_values, self.keys, self.values, self.cross_queries)
        for cache in caches:
            for index, tensor in enumerate(cache):
                tensor[row] = tensor[-1]
                cache[index] = tensor[:-1]

    def compute_cross_attention(self, row: int, positions: slice, num_frames: int) -> Tensor:
        """Return (num_alignment_heads, num_positions, num_frames) weights of one sequence."""
        weights = []
        for layer, head in self.alignment_heads:
            queries = self.cross_queries[layer][row, head, positions].float()
            keys = self.cross_keys[layer][row, head, :num_frames].float()
            weights.append((queries @ keys.T * keys.shape[-1] ** -0.5).softmax(-1))
        return torch.stack(weights)

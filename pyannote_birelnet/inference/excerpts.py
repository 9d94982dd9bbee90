"""Excerpts: short chunks that are cropped from the segmentation for embedding extraction.

When the segmentation model gives two people the same local speaker, most excerpts still contain
only one of them.
"""

from dataclasses import replace

import numpy as np

from pyannote_birelnet.inference.segmentation import Segmentation

STEPS_PER_EXCERPT = 4


def extract_excerpts(segmentation: Segmentation, duration: float | None) -> Segmentation:
    """Crop excerpts of `duration` seconds, each from the chunk whose centre is nearest."""
    layout = segmentation.layout
    chunk_frames = segmentation.chunk_frames
    excerpt_frames = round(duration / layout.frame_step) if duration else chunk_frames
    if excerpt_frames >= chunk_frames:
        return segmentation
    hop = layout.frame_hop
    step_frames = max(1, excerpt_frames // STEPS_PER_EXCERPT)
    excerpt_layout = replace(layout, chunk_size=excerpt_frames * hop, step_size=step_frames * hop)
    centred_starts = excerpt_layout.start_frames - (chunk_frames - excerpt_frames) / 2
    parents = np.rint(centred_starts * hop / layout.step_size)
    parents = parents.clip(0, layout.num_chunks - 1).astype(int)
    offsets = excerpt_layout.start_frames - layout.start_frames[parents]
    frame_indices = offsets[:, None] + np.arange(excerpt_frames)
    is_inside = ((frame_indices >= 0) & (frame_indices < chunk_frames))[..., None]
    index = (parents[:, None], frame_indices.clip(0, chunk_frames - 1))
    active = segmentation.active[index] * is_inside
    probability = segmentation.probability[index] * is_inside
    return Segmentation(excerpt_layout, active, probability, parents)

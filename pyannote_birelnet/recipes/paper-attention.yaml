# You et al. 2026, S2: a Transformer back end on a frozen WavLM Base+. Made for a GPU.
base: paper-frozen
segmentation:
  model:
    backend: {name: attention, blocks: 4, heads: 4}

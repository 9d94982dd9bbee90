# You et al. 2026, S3: a bidirectional Mamba back end on a frozen WavLM Base+. Made for a GPU.
base: paper-frozen
segmentation:
  model:
    backend: {name: mamba, blocks: 7, state: 64, kernel: 4, expansion: 2}

# You et al. 2026, S1: a BiLSTM back end on a frozen WavLM Base+. Made for a GPU.
base: paper-frozen
segmentation:
  model:
    backend: {name: lstm, blocks: 4}

# You et al. 2026, S4: BiRetNet on a frozen WavLM Base+. Made for a GPU.
base: paper
segmentation:
  stages:
    - {freeze_frontend: true, learning_rate: 1.0e-3, batch_size: 128, epochs: 100}

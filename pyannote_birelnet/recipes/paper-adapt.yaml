# The domain adaptation of You et al. 2026, for `birelnet adapt`. The paper gives the patience; the
# rest is taken from its second stage.
segmentation:
  stages:
    - {freeze_frontend: false, learning_rate: 1.0e-5, batch_size: 64, epochs: 60, patience: 10}
trials: 200

# The fine-tuning of Jung and Kim 2026, for `birelnet adapt`. Set `segmentation.pit` as in training.
segmentation:
  pit: continuous
  stages:
    - {epochs: 100, batch_size: 64, learning_rate: 1.0e-5, weight_decay: 0, warm_up: 0, cool_down: 0}
trials: 50

# The default recipe of `birelnet adapt`. The model, chunk duration and head come from the pipeline.
segmentation:
  augment: 1.0
  stages:
    - epochs: 20
      epoch_size: 720
      batch_size: 12
      reuse: 3
      optimizer: muon
      learning_rate: 7.0e-4
      warm_up: 0.05
trials: 100

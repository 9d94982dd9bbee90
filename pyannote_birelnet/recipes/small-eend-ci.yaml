# A self-conditioned EEND-NA that trains on a CPU in minutes.
base: paper-eend-ci
segmentation:
  model:
    standardize: true
    width: 64
    backend: {blocks: 3, expansion: 2, dropout: 0}
  duration: 10
  conditions: {telephone: 0, noise: 0.3, microphones: 1}
  validation_size: 96
  stages:
    - epochs: 6
      epoch_size: 3200
      batch_size: 16
      reuse: 4
      optimizer: muon
      learning_rate: 1.5e-2
      schedule: noam
      warm_up: 0.04
trials: 20
simulated: {conversations: 8, duration: 45}

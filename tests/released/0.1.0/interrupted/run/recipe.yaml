seed: 0
segmentation:
  model:
    backend:
      blocks: 1
      heads: 2
    frontend: encoder
    stride: 4
    width: 8
  duration: 4.0
  max_speakers_per_chunk: 4
  max_speakers_per_frame: 2
  augment: 0.0
  conditions:
    room: 0.5
    noise: 0.5
    music: 0.12
    telephone: 0.25
    bursts: 0.5
    distant_talker: 0.15
    microphones: 0.0
    speed: 0.6
    real_turns: 1.0
  validation_size: 256
  cache_gigabytes: 4.0
  stages:
  - epochs: 2
    epoch_size: 4
    batch_size: 2
    accumulate: 1
    learning_rate: 0.001
    optimizer: adamw
    weight_decay: 0.01
    warm_up: 0.02
    cool_down: 0.6
    patience: null
    freeze_frontend: true
    reuse: 1
    time_share: 1.0
embedding:
  pretrained: bundled
  model: {}
  duration: 2.0
  speeds:
  - 0.9
  - 1.0
  - 1.1
  margin: 0.2
  margin_steps: 2000
  conditions:
    room: 0.5
    noise: 0.5
    music: 0.12
    telephone: 0.25
    bursts: 0.5
    distant_talker: 0.15
    microphones: 0.0
    speed: 0.6
    real_turns: 1.0
  validation_size: 384
  stages: []
plda:
  conversations: 200
  sphericity: 0.0
pipeline: {}
parameters: {}
trials: 0
machine:
  accelerator: auto
  devices: 1
  nodes: 1
  precision: auto
  workers: null
  logger: csv

# The default pipeline: `bundled`, then a second segmentation stage on labelled recordings mixed
# with the corpus.
base: bundled
segmentation:
  conditions: {calls: 0.15, tones: 0.1}
  augment: 1.0
  stages:
    - epochs: 63
      epoch_size: 4800
      batch_size: 12
      reuse: 6
      simulated_only: true
      share_frames: true
      optimizer: muon
      learning_rate: 2.0e-3
      weight_decay: 0.05
      warm_up: 0.01
    - epochs: 6
      epoch_size: 600
      batch_size: 12
      reuse: 4
      share_frames: true
      optimizer: muon
      learning_rate: 7.0e-4
      weight_decay: 0.05
      warm_up: 0.05
      cool_down: 0.8
parameters:
  segmentation: {speech: 0.67, overlap: 0.61, min_duration_off: 0.14}
held_out: 0
trials: 0

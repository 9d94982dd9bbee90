# Jung and Kim 2026: self-conditioned EEND-NA with continuous-influence PIT. Made for a GPU.
system: end-to-end
segmentation:
  model:
    frontend: log-mel
    width: 256
    backend: {name: attention, blocks: 8, heads: 4, expansion: 8}
    attractors: true
    self_conditioning: true
  encoding: multilabel
  pit: continuous
  sigma: 1
  duration: 50
  max_speakers_per_chunk: 2
  simulated_speakers: 2
  conditions: {room: 0, music: 0, bursts: 0, distant_talker: 0, telephone: 1, real_turns: 0}
  stages:
    - epochs: 100
      epoch_size: 178000
      batch_size: 64
      learning_rate: 4.0e-4
      weight_decay: 0
      schedule: noam
      warm_up: 0.09
pipeline:
  median: 11

# Thienpondt and Demuynck 2026: ECAPA2, then multi-speaker fine-tuning. Made for a GPU.
system: multi-speaker
embedding:
  pretrained: null
  architecture: ecapa2
  duration: 2
  margin: 0.2
  margin_steps: 20000
  stages:
    - {epochs: 40, epoch_size: 1000000, batch_size: 32, accumulate: 4, learning_rate: 1.0e-3, time_share: 4}
    - {multi_speaker: true, duration: 4, epochs: 10, epoch_size: 1000000, batch_size: 128, learning_rate: 1.0e-3}

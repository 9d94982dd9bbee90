# What the small clustering recipes share: two layers of whisper-tiny and the bundled embedding
# model. By itself it trains BiRetNet with its default settings.
segmentation:
  model:
    frontend: openai/whisper-tiny
    frontend_layers: 2
    stride: 2
    standardize: true
    width: 64
    backend: {blocks: 3}
  duration: 5
  max_speakers_per_chunk: 3
  conditions: {real_turns: 0.6, microphones: 0.3}
  validation_size: 64
  stages:
    - {epochs: 2, epoch_size: 3200, batch_size: 16, reuse: 5, optimizer: muon, learning_rate: 4.0e-3}
embedding:
  pretrained: bundled
pipeline:
  segmentation_step: 0.5
  share_frames: true
trials: 30
simulated: {conversations: 8, duration: 45}

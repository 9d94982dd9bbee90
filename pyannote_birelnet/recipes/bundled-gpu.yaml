# A variant of `bundled-real` for a GPU: four fine-tuned Whisper layers at half their frame rate,
# and embedding batches with several speakers in one room. It has not been trained to the end.
base: bundled
segmentation:
  model:
    frontend: openai/whisper-tiny
    frontend_layers: 4
    frontend_stride: 2
    stride: 1
    standardize: true
    self_conditioning: true
    width: 128
    backend:
      blocks: 3
      chunk: 125
      decays: [0.75, 0.94, 0.99, 1.0]
      expansion: 2
      dropout: 0.0
      final_norm: true
  conditions:
    real_turns: 0.6
    microphones: 0.3
    telephone: 0.06
    meetings: 0.4
    calls: 0.15
    distortion: 0.2
    tones: 0.1
  augment: 1.0
  pit: continuous
  validation_size: 128
  stages:
    - epochs: 40
      epoch_size: 32000
      batch_size: 32
      simulated_only: true
      freeze_frontend: false
      share_frames: true
      optimizer: muon
      learning_rate: 2.0e-3
      frontend_learning_rate: 3.0e-4
      weight_decay: 0.05
      warm_up: 0.02
    - epochs: 1
      epoch_size: 16000
      batch_size: 32
      freeze_frontend: false
      share_frames: true
      optimizer: muon
      learning_rate: 6.0e-4
      frontend_learning_rate: 1.0e-4
      weight_decay: 0.05
      warm_up: 0.05
      cool_down: 0.8
embedding:
  pretrained: null
  model: {channels: [32, 48, 64]}
  duration: 1.6
  speeds: [0.8, 0.9, 1.0, 1.1]
  speakers_per_room: 4
  margin_steps: 1500
  validation_size: 768
  conditions:
    room: 0.45
    noise: 0.4
    music: 0.08
    telephone: 0.2
    bursts: 0.3
    distant_talker: 0.05
    microphones: 0.4
    distortion: 0.1
  stages:
    - epochs: 40
      epoch_size: 256000
      batch_size: 256
      optimizer: muon
      learning_rate: 4.0e-3
      weight_decay: 0.1
      warm_up: 0.02
held_out: 0
trials: 0

# The default pipeline's models, trained on a corpus with speech/, noise/, music/ and turns/.
segmentation:
  model:
    frontend: openai/whisper-tiny
    frontend_layers: 2
    stride: 2
    standardize: true
    self_conditioning: true
    width: 128
    backend:
      blocks: 4
      chunk: 125
      decays: [0.75, 0.94, 0.99, 1.0]
      expansion: 2
      dropout: 0.0
      final_norm: true
  conditions:
    {real_turns: 0.6, microphones: 0.3, telephone: 0.06, meetings: 0.4, calls: 0.2, distortion: 0.2}
  pit: continuous
  validation_size: 96
  stages:
    - epochs: 63
      epoch_size: 4800
      batch_size: 12
      reuse: 6
      share_frames: true
      optimizer: muon
      learning_rate: 2.0e-3
      weight_decay: 0.05
      warm_up: 0.01
embedding:
  pretrained: null
  model: {channels: [32, 48, 64]}
  duration: 1.6
  speeds: [0.8, 0.9, 1.0, 1.1]
  conditions: {room: 0.45, noise: 0.4, music: 0.08, telephone: 0.2, bursts: 0.3, distant_talker: 0.05}
  stages:
    - epochs: 52
      epoch_size: 16000
      batch_size: 64
      optimizer: muon
      learning_rate: 4.0e-3
      weight_decay: 0.05
      warm_up: 0.01
plda:
  sphericity: 1.0
pipeline:
  segmentation_step: 0.25
  share_frames: true
  excerpt_seconds: 2
  seed_seconds: 0.3
parameters:
  segmentation: {speech: 0.82, overlap: 0.6}
  clustering:
    threshold: 0.565
    Fa: 0.176
    Fb: 0.68
    merge_distance: 0.157
    merge_seconds: 5.4
    cooccurrence_weight: 0.175
    min_similarity: 0.33
    cannot_link: 0.16

# You et al. 2026: BiRetNet on WavLM Base+, with ResNet34-LM embeddings and VBx. Made for a GPU.
segmentation:
  model:
    frontend: microsoft/wavlm-base-plus
    width: 256
    backend: {name: biretnet, blocks: 4, heads: 4, chunk: 100}
  duration: 10
  max_speakers_per_chunk: 4
  max_speakers_per_frame: 2
  stages:
    - {freeze_frontend: true, learning_rate: 1.0e-3, batch_size: 128, epochs: 100}
    - {freeze_frontend: false, learning_rate: 1.0e-5, batch_size: 64, epochs: 60, patience: 10}
embedding:
  pretrained: resnet34
pipeline:
  segmentation_step: 0.25
  share_frames: true
trials: 200

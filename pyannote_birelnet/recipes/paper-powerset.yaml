# Plaquet and Bredin 2023: SincNet and LSTM, 5 s windows, 3 speakers, 7 classes. Made for a GPU.
segmentation:
  architecture: pyannet
  model:
    lstm: {num_layers: 4, hidden_size: 128}
  duration: 5
  max_speakers_per_chunk: 3
  max_speakers_per_frame: 2
  stages:
    - epochs: 300
      batch_size: 32
      learning_rate: 1.0e-3
      weight_decay: 0
      schedule: plateau
      halve_after: 30
      warm_up: 0
      patience: 100
pipeline:
  segmentation_step: 0.1

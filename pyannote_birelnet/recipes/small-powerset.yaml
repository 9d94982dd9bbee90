# A small SincNet and LSTM, as in paper-powerset.
base: paper-powerset
segmentation:
  model:
    lstm: {num_layers: 2, hidden_size: 48}
    linear: {hidden_size: 48}
  conditions: {real_turns: 0.6, microphones: 0.3}
  validation_size: 64
  stages:
    - {epochs: 2, epoch_size: 800, batch_size: 8, learning_rate: 3.0e-3}
embedding:
  pretrained: bundled
pipeline:
  segmentation_step: 0.5
trials: 30
simulated: {conversations: 8, duration: 45}

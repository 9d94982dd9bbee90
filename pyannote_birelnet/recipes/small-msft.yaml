# Both stages of paper-msft, on a CPU in minutes.
base: paper-msft
embedding:
  model:
    {channels: [8, 16, 24], blocks: [0, 1, 1], width: 128, pooled: 192, dimension: 64, hidden: 48, hop: 400, first_stride: 4}
  duration: 1.6
  speeds: [1.0]
  margin_steps: 500
  conditions: {room: 0.3, noise: 0.3, music: 0.05, telephone: 0.1, bursts: 0.3, distant_talker: 0}
  validation_size: 256
  stages:
    - {epochs: 2, epoch_size: 9600, batch_size: 32, optimizer: muon, learning_rate: 6.0e-3, time_share: 3}
    - {multi_speaker: true, duration: 4, epochs: 1, epoch_size: 3200, batch_size: 16, optimizer: muon, learning_rate: 3.0e-3}
plda: {conversations: 20, sphericity: 1}
trials: 40
simulated: {conversations: 8, duration: 45}

base: small
segmentation:
  model:
    backend: {name: lstm, dropout: 0}

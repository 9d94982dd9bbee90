base: small
segmentation:
  model:
    backend: {name: attention, dropout: 0}

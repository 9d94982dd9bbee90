base: small
segmentation:
  model:
    backend: {name: mamba, state: 4, expansion: 1, chunk: 32}

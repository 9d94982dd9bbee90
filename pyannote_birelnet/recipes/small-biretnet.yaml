# A BiRetNet pipeline that trains on a CPU in minutes.
base: small
segmentation:
  model:
    backend:
      {name: biretnet, chunk: 125, decays: [0.75, 0.94, 0.99, 1.0], expansion: 2, dropout: 0, final_norm: true}

# small-eend-ci with layer-wise PIT: each block chooses its own order of speakers.
base: small-eend-ci
segmentation:
  pit: layer-wise

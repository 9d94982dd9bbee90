# paper-eend-ci with layer-wise PIT: each block chooses its own order of speakers.
base: paper-eend-ci
segmentation:
  pit: layer-wise

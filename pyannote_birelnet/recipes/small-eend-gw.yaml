# small-eend-ci with group-wise PIT: all blocks share one order of speakers.
base: small-eend-ci
segmentation:
  pit: group-wise

# paper-eend-ci with group-wise PIT: all blocks share one order of speakers.
base: paper-eend-ci
segmentation:
  pit: group-wise

# small-lstm with one sigmoid a speaker, and a tuned detection threshold.
base: small-lstm
segmentation:
  encoding: multilabel

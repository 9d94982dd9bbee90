# The baseline of Plaquet and Bredin 2023: one sigmoid a speaker, and a tuned detection threshold.
base: paper-powerset
segmentation:
  encoding: multilabel

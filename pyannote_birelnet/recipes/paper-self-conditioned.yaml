# In no paper: BiRetNet with self-conditioning and continuous-influence PIT, under the powerset loss.
base: paper
segmentation:
  model: {self_conditioning: true}
  pit: continuous

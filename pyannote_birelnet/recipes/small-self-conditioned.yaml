# small-biretnet with self-conditioning and continuous-influence PIT.
base: small-biretnet
segmentation:
  model: {self_conditioning: true}
  pit: continuous

dependencies:
  pyannote.audio: 4.2.0
pipeline:
  name: pyannote_birelnet.pipelines.diarization.DiarizationPipeline
  params:
    format_version: 1
    segmentation: $model/segmentation
    embedding: $model/embedding
    plda: $model/plda
    segmentation_step: 0.5
    share_frames: false
    excerpt_seconds: null
    seed_seconds: 2.0
params:
  segmentation:
    speech: 0.5
    overlap: 0.5
    min_duration_off: 0.0
  clustering:
    threshold: 0.6
    Fa: 0.07
    Fb: 0.8
    merge_distance: 0.0
    merge_seconds: 0.0
    cannot_link: 2.0

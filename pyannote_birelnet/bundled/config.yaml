dependencies:
  pyannote.audio: 4.2.0
pipeline:
  name: pyannote_birelnet.pipelines.diarization.DiarizationPipeline
  params:
    format_version: 1
    segmentation: $model/segmentation
    embedding: $model/embedding
    plda: $model/plda
    segmentation_step: 0.25
    share_frames: true
    excerpt_seconds: 2
    seed_seconds: 0.3
params:
  segmentation:
    speech: 0.67
    overlap: 0.61
    min_duration_off: 0.14
    min_duration_on: 0.0
    padding: 0.0
  clustering:
    threshold: 0.565
    Fa: 0.176
    Fb: 0.68
    merge_distance: 0.157
    merge_seconds: 5.4
    cooccurrence_weight: 0.175
    min_similarity: 0.33
    cannot_link: 0.16

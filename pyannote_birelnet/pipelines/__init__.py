"""pyannote Pipelines, and their directories."""

"""pyannote Models. Checkpoints name these modules, so they never move."""

"""Diarization error rate and Jaccard error rate."""

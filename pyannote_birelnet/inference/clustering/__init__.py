"""Clustering of speaker embeddings."""

from pyannote_birelnet.inference.clustering.vectors import l2_normalize

__all__ = ["l2_normalize"]

"""Hyperparameter search on cached network outputs."""

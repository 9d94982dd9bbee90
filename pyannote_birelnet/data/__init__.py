"""Datasets, protocols, splits and labelled recordings."""

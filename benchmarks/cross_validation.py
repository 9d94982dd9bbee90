"""Outer cross-validation over recordings, shared by adaptation.py and tuning.py."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

from pyannote_birelnet.data.dataset import Dataset


def add_fold_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", metavar="DATASET", help="one for each domain")
    parser.add_argument("--pipeline", help="the starting pipeline, not trained on the datasets")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--only-folds", type=int, nargs="+", metavar="FOLD", help="counted from 0")


def iterate_folds(
    dataset: Dataset, arguments: argparse.Namespace
) -> Iterator[tuple[int, Dataset, Dataset]]:
    """Yield the fold's index, the recordings to fit on, and the recordings to score."""
    for fold in arguments.only_folds or range(arguments.folds):
        scored = dataset.recordings[fold :: arguments.folds]
        fitted = [recording for recording in dataset.recordings if recording not in scored]
        yield fold, replace(dataset, recordings=fitted), replace(dataset, recordings=scored)

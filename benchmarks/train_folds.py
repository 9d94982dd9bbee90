"""Repeat the last segmentation stage of the bundled models without one fold of the recordings.

RUN is the `run` directory of `birelnet train --recipe bundled-real`, after all stages but the last.
The model is written to OUTPUT/segmentation/STAGE/pytorch_model.bin, for `accuracy.py`.
"""

import argparse
import logging
import shutil
from pathlib import Path

from generalization.folds import assign_folds

from pyannote_birelnet.data.dataset import Dataset
from pyannote_birelnet.training.budget import TimeBudget
from pyannote_birelnet.training.data import TrainingData
from pyannote_birelnet.training.recipe import load_recipe
from pyannote_birelnet.training.stages import StageRunner

CORPUS_WEIGHT = 20
DOMAIN_WEIGHTS = {"meetings": 12, "calls": 7, "chats": 8, "consultations": 13}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path)
parser.add_argument("real", type=Path, help="one dataset directory for each domain")
parser.add_argument("run", type=Path)
parser.add_argument("output", type=Path)
parser.add_argument("--fold", type=int, help="the fold to leave out; by default, none")
parser.add_argument("--recipe", default="bundled-real")
parser.add_argument("--cache", type=Path, help="the directory of decoded audio")
arguments = parser.parse_args()
logging.basicConfig(level=logging.INFO, format="%(message)s")

datasets = []
for domain, weight in DOMAIN_WEIGHTS.items():
    folds = assign_folds(arguments.real / domain)
    recordings = [recording for recording, fold in folds.items() if fold != arguments.fold]
    for recording in recordings:
        recording.split = "train"
    datasets.append(Dataset(domain, recordings, weight))
data = TrainingData(datasets, [(arguments.corpus, CORPUS_WEIGHT)], cache=arguments.cache)
recipe = load_recipe(arguments.recipe)
runner = StageRunner(recipe, data, arguments.output, TimeBudget(None), 0, ("segmentation",))
for stage_number in range(1, len(recipe.segmentation.stages)):
    path = runner.get_model_path("segmentation", stage_number)
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(arguments.run / path.relative_to(arguments.output), path)
runner.train_segmentation()

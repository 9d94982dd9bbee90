"""One resumable stage of training, on Lightning."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from pyannote.audio import Model

from pyannote_birelnet.files import write_atomically
from pyannote_birelnet.migrations.checkpoints import migrate_callback_states
from pyannote_birelnet.models.checkpoint import read_checkpoint
from pyannote_birelnet.nn.hardware import get_fast_dtype, select_device
from pyannote_birelnet.training.callbacks import (
    CheckpointCallback,
    LearningRateSchedule,
    NonFiniteLossCallback,
)
from pyannote_birelnet.training.muon import Muon
from pyannote_birelnet.training.recipe import Machine, Stage
from pyannote_birelnet.training.sampled_task import SampledTask

MAX_DEFAULT_WORKERS = 8
PRECISIONS: dict[torch.dtype, Any] = {
    torch.bfloat16: "bf16-mixed",
    torch.float16: "16-mixed",
    torch.float32: "32-true",
}


class RestrictedCheckpointIO(TorchCheckpointIO):
    """Writes checkpoints atomically, and reads them without running any code that they name."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        frontend = checkpoint.get("hyper_parameters", {}).get("frontend")
        if frontend and Path(frontend["source"]).is_absolute():  # the checkpoint has its weights
            frontend = {**frontend, "source": Path(frontend["source"]).name}
            checkpoint["hyper_parameters"] = {
                **checkpoint["hyper_parameters"],
                "frontend": frontend,
            }
        with write_atomically(Path(path)) as temporary_path, temporary_path.open("wb") as file:
            torch.save(checkpoint, file)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        checkpoint = read_checkpoint(Path(path))
        return {**checkpoint, "callbacks": migrate_callback_states(checkpoint["callbacks"])}


def make_optimizer(model: Model, stage: Stage) -> torch.optim.Optimizer:
    """Make groups that alternate between hidden matrices and all other weights."""
    groups: list[dict[str, Any]] = [{"params": []}, {"params": [], "weight_decay": 0.0}]
    has_frontend_rate = stage.frontend_learning_rate is not None
    if stage.frontend_learning_rate is not None:
        scale = stage.frontend_learning_rate / stage.learning_rate
        groups += [{**group, "params": [], "lr_scale": scale} for group in groups]
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            is_matrix = weight.dim() > 1 and len(weight) >= 16 and not name.startswith("loss_func.")
            offset = 2 if has_frontend_rate and name.startswith("frontend.") else 0
            groups[offset + (not is_matrix)]["params"].append(weight)
    if stage.optimizer == "muon":
        return Muon(groups, stage.learning_rate, stage.weight_decay)
    is_fused = model.device.type == "cpu"  # on a GPU, clipping would then see scaled gradients
    return torch.optim.AdamW(
        groups, stage.learning_rate, weight_decay=stage.weight_decay, fused=is_fused
    )


def get_worker_count(machine: Machine) -> int:
    if machine.workers is not None:
        return machine.workers
    if select_device(machine.accelerator).type == "cpu":
        return 0
    return min(MAX_DEFAULT_WORKERS, (os.cpu_count() or 1) // machine.devices)


def _make_trainer(
    stage: Stage, machine: Machine, directory: Path, callbacks: list[Callback], validates: bool
) -> Trainer:
    device = select_device(machine.accelerator)
    names_index = ":" in machine.accelerator and device.type == "cuda"
    logger_class = CSVLogger if machine.logger == "csv" else TensorBoardLogger
    precision: Any = machine.precision
    return Trainer(
        accelerator=device.type,
        devices=[device.index + n for n in range(machine.devices)]
        if names_index
        else machine.devices,
        num_nodes=machine.nodes,
        strategy="ddp" if machine.devices * machine.nodes > 1 else "auto",
        precision=PRECISIONS[get_fast_dtype(device)] if precision == "auto" else precision,
        max_epochs=stage.epochs,
        accumulate_grad_batches=stage.accumulate,
        callbacks=callbacks,
        plugins=[RestrictedCheckpointIO()],
        logger=logger_class(directory, "logs"),
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        limit_val_batches=None if validates else 0,
    )


def fit(
    model: Model,
    task: SampledTask,
    stage: Stage,
    machine: Machine,
    directory: Path,
    timeout: float | None = None,
) -> Trainer:
    """Train in place for at most `timeout` seconds, from the checkpoint in `directory` if any."""
    callbacks: list[Callback] = [NonFiniteLossCallback(), LearningRateSchedule(stage, timeout)]
    early_stopping = None
    if stage.patience is not None and task.has_validation:
        name, mode = task.val_monitor
        early_stopping = EarlyStopping(
            name,
            patience=stage.patience,
            mode=mode,
            check_finite=False,
            check_on_train_epoch_end=False,
        )
        callbacks.append(early_stopping)
    checkpoints = CheckpointCallback(directory, early_stopping)
    last_path = checkpoints.last_path
    model.task = task
    model.configure_optimizers = lambda: make_optimizer(model, stage)
    with _suppress_lightning_messages(), _propagate_signals(checkpoints):
        callbacks.append(checkpoints)
        trainer = _make_trainer(stage, machine, directory, callbacks, task.has_validation)
        trainer.fit(model.train(), ckpt_path=last_path if last_path.exists() else None)
        trainer.save_checkpoint(last_path)
    if early_stopping and checkpoints.best_path.exists():
        model.load_state_dict(read_checkpoint(checkpoints.best_path)["state_dict"])
    del model.configure_optimizers
    model.task = None  # releases the data and the caches
    model.specifications = task.specifications
    model.eval()
    return trainer


@contextmanager
def _propagate_signals(checkpoints: CheckpointCallback) -> Iterator[None]:
    """Lightning exits with 1 on Ctrl-C and then ignores SIGINT, and exits with 0 on SIGTERM."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as error:
        if isinstance(checkpoints.interruption, KeyboardInterrupt):
            signal.signal(signal.SIGINT, handler)
            raise KeyboardInterrupt from None
        raise SystemExit(error.code or 128 + signal.SIGTERM) from None


@contextmanager
def _suppress_lightning_messages() -> Iterator[None]:
    """Hide Lightning's banners, and its advice on choices that are deliberate here."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        expected = "exists and is not empty|IterableDataset|before the epoch ended|LeafSpec"
        warnings.filterwarnings("ignore", f".*({expected}|no `val_dataloader`|sync_dist)")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)

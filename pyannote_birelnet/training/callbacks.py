"""Lightning callbacks: the learning rate schedule, non-finite gradients and checkpoints."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.training.recipe import Stage

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL = 120.0  # seconds
MAX_CONSECUTIVE_SKIPPED_STEPS = 50
MAX_GRADIENT_NORM = 5.0


class LearningRateSchedule(Callback):
    """Sets the learning rate from the fraction of steps or of time used, whichever is greater."""

    state_key = "learning_rate_schedule"  # in checkpoints

    def __init__(self, stage: Stage, timeout: float | None) -> None:
        self.stage = stage
        self.timeout = timeout
        self.start_time = time.monotonic()
        self.progress = 0.0
        self.initial_progress = 0.0
        self.plateau = {"best_error": math.inf, "wait_count": 0, "halving_count": 0}

    def state_dict(self) -> dict[str, Any]:
        return {"progress": self.progress, **self.plateau}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.progress = self.initial_progress = state["progress"]
        self.plateau = {name: state[name] for name in self.plateau}

    def compute_factor(self, progress: float) -> float:
        warm_up = max(self.stage.warm_up, 1e-9)
        if self.stage.schedule == "noam":
            return min(progress / warm_up, (warm_up / progress) ** 0.5)
        if self.stage.schedule == "plateau":
            return min(1, progress / warm_up) * 0.5 ** self.plateau["halving_count"]
        return min(1, progress / warm_up, (1 - progress) / max(self.stage.cool_down, 1e-9))

    def on_validation_end(self, trainer: Trainer, model: Any) -> None:
        plateau = self.plateau
        error = float(trainer.callback_metrics[model.task.val_monitor[0]])
        plateau["wait_count"] = 0 if error < plateau["best_error"] else plateau["wait_count"] + 1
        plateau["best_error"] = min(error, plateau["best_error"])
        if plateau["wait_count"] == self.stage.halve_after:
            plateau.update(wait_count=0, halving_count=plateau["halving_count"] + 1)

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        step_progress = (trainer.global_step + 0.5) / trainer.estimated_stepping_batches
        progress = max(self.progress, step_progress)
        if self.timeout is not None:
            used = (time.monotonic() - self.start_time) / max(self.timeout, 1e-3)
            progress = max(progress, self.initial_progress + (1 - self.initial_progress) * used)
        self.progress = trainer.strategy.broadcast(min(progress, 1.0))
        trainer.should_stop |= self.progress == 1
        learning_rate = self.stage.learning_rate * self.compute_factor(self.progress)
        for group in trainer.optimizers[0].param_groups:
            group["lr"] = learning_rate * group.get("lr_scale", 1.0)

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        metrics = ", ".join(
            f"{name.replace('DiarizationErrorRate', 'DER')} {value:.3f}"
            for name, value in trainer.callback_metrics.items()
        )
        if trainer.is_global_zero:
            logger.info("%3.0f%%, step %d: %s", 100 * self.progress, trainer.global_step, metrics)


class NonFiniteLossCallback(Callback):
    """Clips the gradient, and skips and counts the steps in which it is not finite."""

    state_key = "non_finite_loss"

    def __init__(self) -> None:
        self.skipped_count = 0
        self.consecutive_count = 0

    def state_dict(self) -> dict[str, Any]:
        return {"skipped_count": self.skipped_count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.skipped_count = state["skipped_count"]

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        self.parameters = list(model.parameters())
        self.buffers = [buffer for buffer in model.buffers() if buffer.is_floating_point()]
        self.finite_buffers = [buffer.clone() for buffer in self.buffers]

    def on_before_optimizer_step(self, trainer: Trainer, model: LightningModule, *_: Any) -> None:
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
        # A non-finite batch reaches the running statistics of batch norms without any step.
        target, source = self.finite_buffers, self.buffers
        if norm.isfinite():
            self.consecutive_count = 0
        else:
            target, source = source, target
            model.zero_grad()
            self.skipped_count += 1
            self.consecutive_count += 1
        if target:
            torch._foreach_copy_(target, source)
        if self.consecutive_count == MAX_CONSECUTIVE_SKIPPED_STEPS:
            raise BirelnetError(
                f"{self.consecutive_count} consecutive steps were not finite; lower learning_rate"
            )

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        model.log("skipped_steps", float(self.skipped_count), sync_dist=True)


class CheckpointCallback(Callback):
    """Saves last.ckpt periodically and on a signal, and best.ckpt for early stopping.

    Lightning's ModelCheckpoint would store absolute paths in a directory that users share.
    """

    def __init__(self, directory: Path, early_stopping: EarlyStopping | None) -> None:
        self.last_path = directory / "last.ckpt"
        self.best_path = directory / "best.ckpt"
        self.early_stopping = early_stopping
        self.save_time = time.monotonic()
        self.interruption: BaseException | None = None

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.strategy.broadcast(time.monotonic() - self.save_time > CHECKPOINT_INTERVAL):
            trainer.save_checkpoint(self.last_path)
            self.save_time = time.monotonic()

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        if self.early_stopping and self.early_stopping.wait_count == 0:
            trainer.save_checkpoint(self.best_path)

    def on_exception(self, trainer: Trainer, model: LightningModule, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt | SystemExit):
            self.interruption = error
            if trainer.global_step:
                trainer.save_checkpoint(self.last_path)

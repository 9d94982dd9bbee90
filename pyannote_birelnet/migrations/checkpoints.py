"""Convert the callback states in the training checkpoints of earlier releases."""

from typing import Any

CALLBACK_KEYS = {"Guard": "non_finite_loss", "Schedule": "learning_rate_schedule"}
STATE_KEYS = {
    "skipped": "skipped_count",
    "best": "best_error",
    "waited": "wait_count",
    "halvings": "halving_count",
}
INITIAL_PLATEAU = {"best": float("inf"), "waited": 0, "halvings": 0}


def migrate_callback_states(states: dict[str, Any]) -> dict[str, Any]:
    """Return the `callbacks` entry of a Lightning checkpoint under the current keys."""
    migrated = {}
    for key, state in states.items():
        if key in CALLBACK_KEYS:
            state = {**INITIAL_PLATEAU, **state} if key == "Schedule" else state
            migrated[CALLBACK_KEYS[key]] = {STATE_KEYS.get(k, k): x for k, x in state.items()}
        elif not key.startswith("ModelCheckpoint"):
            migrated[key] = state
    return migrated

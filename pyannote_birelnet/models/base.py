"""The base class of this package's Models."""

from typing import Any

from pyannote.audio import Model

from pyannote_birelnet.errors import BirelnetError


class CompleteModel(Model):
    """A Model that refuses a checkpoint with missing weights, even when loaded non-strictly."""

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if missing_keys := sorted(self.state_dict().keys() - checkpoint["state_dict"].keys()):
            raise BirelnetError(
                f"the checkpoint lacks {len(missing_keys)} weights, such as {missing_keys[0]}"
            )

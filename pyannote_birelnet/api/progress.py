"""A progress bar that is a pipeline hook."""

from typing import Any

from tqdm.auto import tqdm

BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class ProgressBar(tqdm):
    """Draws on stderr if `enabled`, and if that is a terminal or a notebook."""

    progress_only = True  # the pipeline does not compute artifacts for this hook

    def __init__(self, name: str, enabled: bool) -> None:
        disable = None if enabled else True
        super().__init__(desc=name, total=1, disable=disable, leave=False, bar_format=BAR_FORMAT)
        self.name = name
        self.step_name = ""

    def __call__(
        self, step_name: str, artifact: Any, total: int = 0, completed: int = 0, **_: Any
    ) -> None:
        if not total:
            return
        if step_name != self.step_name or total != self.total:
            self.step_name = step_name
            self.set_description_str(f"{self.name}: {step_name}", refresh=False)
            self.reset(total)
        self.update(completed - self.n)

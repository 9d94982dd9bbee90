"""The exception for invalid input, and helpers that report several errors at once."""

from collections.abc import Iterator
from contextlib import contextmanager


class BirelnetError(ValueError):
    """Invalid input or a failed download. Each line of the message describes one error."""


@contextmanager
def collect_errors(messages: list[str]) -> Iterator[None]:
    """Suppress a `BirelnetError` in the block, and append its lines to `messages`."""
    try:
        yield
    except BirelnetError as error:
        messages += str(error).splitlines()


def raise_errors(messages: list[str]) -> None:
    """Raise one `BirelnetError` with a line for each of `messages`, unless it is empty."""
    if messages:
        raise BirelnetError("\n".join(messages))


def format_cause(error: BaseException, max_length: int = 400) -> str:
    """Format a library's exception as one line, for the end of a `BirelnetError` message."""
    return " ".join(str(error).split())[:max_length] or type(error).__name__

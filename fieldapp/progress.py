"""How long jobs tell the command line and the TUI where they are."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int


# May raise Cancelled to stop the job.
OnProgress = Callable[[Progress], None]


def ignore_progress(_: Progress) -> None:
    """For callers with nothing to show."""

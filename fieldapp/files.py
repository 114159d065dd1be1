"""Writing files so that a crash or a full disk never leaves half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fieldapp.errors import InputError

LOCK_WAIT_S = 60


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a draft path that takes the place of `path` in one step if the block succeeds.

    `durable` waits for the bytes to reach the disk first, so that they survive a power cut.
    """
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield draft
        if durable:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(path)
        if durable and os.name == "posix":  # there, the new name is safe only once its folder is
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                with suppress(OSError):  # some network drives cannot
                    os.fsync(folder)
            finally:
                os.close(folder)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep out other threads and programs that lock this path. A killed one leaves no lock."""
    from filelock import FileLock, Timeout

    path = path.resolve()
    marker = path.with_name(f".{path.name}.lock")
    try:
        held = FileLock(marker).acquire(LOCK_WAIT_S, 0.01)
    except Timeout as error:
        raise InputError(f"Another program is still saving {path}. Try again soon.") from error
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses while it is held
                marker.unlink()  # filelock's waiters notice, and start again

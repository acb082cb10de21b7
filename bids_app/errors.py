"""Errors that users can act on, each with its exit code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class BidsAppError(Exception):
    """The message names the problem and, where there is one, the remedy."""

    exit_code = 1


class UnusableScanError(BidsAppError):
    """One scan cannot be measured. Whoever knows the file adds its name."""


class MisshapenMaskError(UnusableScanError):
    """What was taken for the brain is not shaped or placed like one, and so may include the face."""


class InvalidDatasetError(BidsAppError):
    exit_code = 16


class NothingMatchedError(BidsAppError):
    exit_code = 18


class UsageError(BidsAppError):
    exit_code = 64


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of the cause."""
    try:
        yield
    except UnusableScanError as error:
        raise UnusableScanError(f"{path}: {error}") from None

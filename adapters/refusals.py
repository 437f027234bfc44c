"""Lets an adapter pass over the refusals that it expects from a platform."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ignoring(kind: type[Exception], *codes: int | str) -> Iterator[None]:
    """Works like `suppress`, but only for an error whose `code` is one of `codes`."""
    try:
        yield
    except kind as error:
        if getattr(error, "code", None) not in codes:
            raise

"""Brain morphometry for multi-site studies."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bids_app.api import load_study, measure_t1w, segment_lesions

__version__ = "0.5.0"
__all__ = ["load_study", "measure_t1w", "segment_lesions"]


def __getattr__(name: str) -> object:
    """The Python API is imported when it is first used, so that the command starts quickly."""
    if name in __all__:
        from bids_app import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

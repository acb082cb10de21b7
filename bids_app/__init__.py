"""Brain morphometry for multi-site studies."""

__version__ = "0.2.0"

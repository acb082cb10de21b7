"""Brain morphometry for multi-site studies."""

__version__ = "0.1.0"

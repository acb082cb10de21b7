"""The `bids_app` command."""

from bids_app.cli.command import main

__all__ = ["main"]

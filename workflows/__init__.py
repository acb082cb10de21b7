"""The Nipype graphs."""

import bids_app.interfaces  # noqa: F401  # must come before Nipype

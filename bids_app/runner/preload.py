"""What the fork server imports, once for all scans. Nothing else imports this module."""

import gc
import importlib
import sys
from types import ModuleType

# These parts of ANTsPy would load statsmodels, scikit-learn and pyplot, and no worker calls them.
UNUSED = ("ants.contrib", "ants.deeplearn", "ants.learn", "ants.math", "ants.plotting")

gc.disable()
sys.modules.update({name: ModuleType(name) for name in UNUSED})
importlib.import_module("bids_app.runner.worker")
importlib.import_module("networkx")  # Nipype would import it again in each worker
gc.freeze()
gc.enable()

"""Thin Nipype interfaces over the library, one a step. `__init__.pyi` lists them.

Each is imported when it is first used, since torch and ANTs take seconds and many steps need neither.
"""

import os

import lazy_loader

# Nipype would otherwise contact its makers, on import in a notebook and else when the first interface is built.
os.environ["NIPYPE_NO_ET"] = os.environ["NO_ET"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

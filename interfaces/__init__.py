"""Thin Nipype interfaces over the library, one a step."""

import os

# Nipype would otherwise contact its makers when the first interface is built.
os.environ["NIPYPE_NO_ET"] = os.environ["NO_ET"] = "1"

"""Thin Nipype interfaces over the library, one a step."""

import os

# Nipype would otherwise contact its makers, on import in a notebook and else when the first interface is built.
os.environ["NIPYPE_NO_ET"] = os.environ["NO_ET"] = "1"

from bids_app.interfaces.anatomy import CorrectBias, MeasureThickness, Normalise, Parcellate, Segment
from bids_app.interfaces.atlases import ApplyAtlas
from bids_app.interfaces.drawing import DrawAnatomy, DrawHead, DrawLesion, DrawSurfaces
from bids_app.interfaces.export import ExportFreeSurfer
from bids_app.interfaces.freesurfer import CompareWithFreeSurfer
from bids_app.interfaces.lesions import LocateLesion, MeasureLesion, SegmentTumour, SegmentWMH, Standardise
from bids_app.interfaces.native import KeepMaps, ResampleToScan
from bids_app.interfaces.preprocessing import Conform, SkullStrip
from bids_app.interfaces.raters import ScoreRaters
from bids_app.interfaces.review import AssessQuality
from bids_app.interfaces.spaces import Register, ResampleToTemplates
from bids_app.interfaces.surfaces import BuildSurfaces, MeasureSurfaces, ResampleSurfaceMaps
from bids_app.interfaces.tables import FindFaults, Tabulate

__all__ = [
    "ApplyAtlas",
    "AssessQuality",
    "BuildSurfaces",
    "CompareWithFreeSurfer",
    "Conform",
    "CorrectBias",
    "DrawAnatomy",
    "DrawHead",
    "DrawLesion",
    "DrawSurfaces",
    "ExportFreeSurfer",
    "FindFaults",
    "KeepMaps",
    "LocateLesion",
    "MeasureLesion",
    "MeasureSurfaces",
    "MeasureThickness",
    "Normalise",
    "Parcellate",
    "Register",
    "ResampleSurfaceMaps",
    "ResampleToScan",
    "ResampleToTemplates",
    "ScoreRaters",
    "Segment",
    "SegmentTumour",
    "SegmentWMH",
    "SkullStrip",
    "Standardise",
    "Tabulate",
]

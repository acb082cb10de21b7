from .anatomy import CorrectBias, MeasureThickness, Normalise, Parcellate, Segment
from .atlases import ApplyAtlas
from .drawing import DrawAnatomy, DrawHead, DrawLesion
from .export import ExportFreeSurfer
from .freesurfer import CompareWithFreeSurfer
from .lesions import LocateLesion, MeasureLesion, SegmentTumour, SegmentWMH, Standardise
from .native import KeepMaps, ResampleToScan
from .preprocessing import Conform, SkullStrip
from .raters import ScoreRaters
from .review import AssessQuality
from .spaces import Register, ResampleToTemplates
from .surfaces import BuildSurfaces, DrawSurfaces, MeasureSurfaces, ResampleSurfaceMaps
from .tables import FindFaults, Tabulate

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

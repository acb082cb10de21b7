"""The T1w graph."""

from collections.abc import Mapping
from pathlib import Path

from nipype import Workflow

from bids_app.interfaces import anatomy, outputs, review
from bids_app.interfaces.anatomy import ModelInput
from bids_app.io.derivatives import Derivatives
from bids_app.io.templates import Space
from bids_app.settings import Normalisation, Task
from bids_app.workflows.wiring import wire

# Steps that may fail without failing the scan, with what the user then lacks.
OPTIONAL_STEPS = {"quality": "No QC measures", "figures": "No figures", "freesurfer": "No FreeSurfer comparison"}


def anatomical_workflow(
    *,
    derivatives: Derivatives,
    models: Mapping[Task, ModelInput],
    normalisation: Normalisation,
    spaces: tuple[Space, ...],
    recon: Path | None,
) -> Workflow:
    steps = {
        "conform": anatomy.Conform(derivatives=derivatives),
        "skull_strip": anatomy.SkullStrip(model=models["brainmask"]),
        "n4": anatomy.CorrectBias(),
        "register": anatomy.Register(),
        "normalise": anatomy.Normalise(model=models["anatomy"], normalisation=normalisation),
        "segment": anatomy.Segment(model=models["anatomy"]),
        "parcellate": anatomy.Parcellate(model=models["parcels"]),
        "thickness": anatomy.MeasureThickness(),
        "tabulate": anatomy.Tabulate(),
        "write_native": outputs.WriteNative(derivatives=derivatives),
        "write_spaces": outputs.WriteSpaces(derivatives=derivatives, spaces=spaces),
        "quality": review.AssessQuality(),
        "figures": review.DrawFigures(derivatives=derivatives),
    }
    if recon:
        steps["freesurfer"] = review.CompareWithFreeSurfer(derivatives=derivatives, recon=recon)
    return wire("anatomical", steps)

"""The T1w graph."""

from collections.abc import Mapping
from pathlib import Path

from nipype import Workflow

from bids_app.interfaces import anatomy, outputs, preprocessing, review
from bids_app.interfaces.preprocessing import ModelInput
from bids_app.io.derivatives import Derivatives
from bids_app.io.templates import Space
from bids_app.settings import Normalisation, Task
from bids_app.workflows.wiring import wire


def anatomical_workflow(
    *,
    derivatives: Derivatives,
    models: Mapping[Task, ModelInput],
    corrected: Mapping[str, Path],
    normalisation: Normalisation,
    spaces: tuple[Space, ...],
    recon: Path | None,
) -> Workflow:
    steps = {
        "conform": preprocessing.Conform(derivatives=derivatives),
        "skull_strip": preprocessing.SkullStrip(
            model=models["brainmask"], corrected=corrected.get("brain"), tumour=False
        ),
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

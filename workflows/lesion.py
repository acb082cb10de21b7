"""The FLAIR graph."""

from collections.abc import Mapping
from pathlib import Path

from nipype import Workflow

from bids_app.interfaces import lesions, preprocessing
from bids_app.interfaces.preprocessing import ModelInput
from bids_app.io.derivatives import Derivatives
from bids_app.settings import Task
from bids_app.workflows.wiring import wire


def lesion_workflow(
    *,
    derivatives: Derivatives,
    models: Mapping[Task, ModelInput],
    corrected: Mapping[str, Path],
    t1ws: tuple[Derivatives, ...],
    raters: Mapping[str, Path],
) -> Workflow:
    steps = {
        "conform": preprocessing.Conform(derivatives=derivatives),
        "skull_strip": preprocessing.SkullStrip(
            model=models["brainmask"], corrected=corrected.get("brain"), tumour=True
        ),
        "standardise": lesions.Standardise(model=models["glioma"]),
        "segment": lesions.SegmentTumour(model=models["glioma"], corrected=corrected.get("lesion")),
        "write": lesions.WriteLesion(derivatives=derivatives),
        "figures": lesions.DrawLesion(derivatives=derivatives),
    }
    if t1ws:
        steps["regions"] = lesions.LocateLesion(derivatives=derivatives, t1ws=t1ws)
    if raters:
        steps["raters"] = lesions.ScoreRaters(derivatives=derivatives, raters=raters)
    return wire("lesion", steps)

"""Workflows that start from finished results, and so run no network."""

from collections.abc import Sequence

from nipype import Workflow

from bids_app import interfaces
from bids_app.io.templates import Space, find_space
from bids_app.settings import Lesion, Recipe
from bids_app.workflows.base import around


def init_spaces_wf(name: str = "spaces_wf", *, spaces: Sequence[str | Space]) -> Workflow:
    """Resample a T1w scan's results to templates, named as for `--output-spaces`.

    inputnode: `preproc`, `brain_mask`, `aparcaseg`, `dseg` and `to_template`, from `init_anat_wf`.
    outputnode: `images` and `transforms`.
    """
    step = interfaces.ResampleToTemplates(spaces=[find_space(own) if isinstance(own, str) else own for own in spaces])
    inputs = ["preproc", "brain_mask", "aparcaseg", "dseg", "to_template"]
    return around(step, "spaces", name, inputs, ["images", "transforms"])


def init_freesurfer_wf(name: str = "freesurfer_wf") -> Workflow:
    """Compare a T1w scan's results with those of recon-all.

    inputnode: `subject_dir`; and `preproc`, `brain_mask`, `aparcaseg` and `morph`, from `init_anat_wf`.
    outputnode: the table `agreement`, `figures`, `quality` and `notes`.
    """
    inputs = ["subject_dir", "preproc", "brain_mask", "aparcaseg", "morph"]
    outputs = ["agreement", "figures", "quality", "notes"]
    return around(interfaces.CompareWithFreeSurfer(), "freesurfer", name, inputs, outputs)


def init_raters_wf(name: str = "raters_wf", *, recipe: Recipe = "default", kind: Lesion = "glioma") -> Workflow:
    """Score a lesion against raters' masks.

    inputnode: `raters`, a mask by each one's name; and `probability`, from the workflow of that `kind`.
    outputnode: the table `scores`, the images `consensus`, and `flags`.
    """
    step = interfaces.ScoreRaters(recipe=recipe, kind=kind)
    return around(step, "raters", name, ["raters", "probability"], ["scores", "consensus", "flags"])

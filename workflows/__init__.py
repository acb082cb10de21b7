"""Nipype workflows, each with an `inputnode` and an `outputnode`. They compute; the caller keeps what it wants."""

import bids_app.interfaces  # noqa: F401  # must come before Nipype
from bids_app.workflows.anatomical import init_anat_wf
from bids_app.workflows.derived import init_freesurfer_wf, init_raters_wf, init_spaces_wf
from bids_app.workflows.lesion import init_glioma_wf, init_wmh_wf
from bids_app.workflows.surfaces import init_atlas_wf, init_export_wf, init_surface_space_wf, init_surface_wf

__all__ = [
    "init_anat_wf",
    "init_atlas_wf",
    "init_export_wf",
    "init_freesurfer_wf",
    "init_glioma_wf",
    "init_raters_wf",
    "init_spaces_wf",
    "init_surface_space_wf",
    "init_surface_wf",
    "init_wmh_wf",
]

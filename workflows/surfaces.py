"""From a T1w scan's working maps to its surfaces, and what is made from those."""

from pathlib import Path

from nipype import Workflow

from bids_app import interfaces
from bids_app.io.atlases import AtlasSource, find_atlas
from bids_app.io.surface_spaces import SurfaceSpace, find_surface_space
from bids_app.schema import outputs
from bids_app.workflows.base import around, ends, same

BUILT = (*outputs.SURFACES, "curv", "sulc", "parcels")
MEASURED = ("morph", "aparcaseg", "vertex_thickness")
MAPS = ("white", "sphere", "curv", "sulc", "vertex_thickness")


def init_surface_wf(name: str = "surface_wf", *, figures: bool = False) -> Workflow:
    """Build the surfaces, and revise the table and labels with them. Surface files come as [left, right].

    inputnode: `working_maps`, `morph` and `preproc`, from `init_anat_wf`.
    outputnode: the meshes `white`, `pial`, `midthickness`, `inflated` and `sphere`; on them, `vertex_thickness`,
    `curv`, `sulc` and `parcels`; the maps on `fsaverage5`; the new `morph` and `aparcaseg`; `quality`, `flags`
    and `notes`; and `figures`, if wanted.
    """
    inputnode, outputnode = ends(
        ["working_maps", "morph", "preproc"], [*BUILT, *MEASURED, "fsaverage5", "quality", "flags", "notes", "figures"]
    )
    build = interfaces.BuildSurfaces().node("build_surfaces")
    measure = interfaces.MeasureSurfaces().node("measure_surfaces")
    resample = interfaces.ResampleSurfaceMaps().node("fsaverage5")
    workflow = Workflow(name)
    workflow.connect(
        [
            (inputnode, build, same("working_maps", "morph")),
            (inputnode, measure, same("working_maps", "morph", "preproc")),
            (build, measure, same("white", "parcels", "raw_thickness")),
            (build, resample, same("white", "sphere", "curv", "sulc")),
            (measure, resample, same("vertex_thickness")),
            (build, outputnode, same(*BUILT, "quality", "flags", "notes")),
            (measure, outputnode, same(*MEASURED)),
            (resample, outputnode, [("maps", "fsaverage5")]),
        ]
    )
    if figures:
        draw = interfaces.DrawSurfaces().node("figures")
        workflow.connect(
            [
                (build, draw, same("white", "pial")),
                (measure, draw, same("labels_file")),
                (draw, outputnode, same("figures")),
            ]
        )
    return workflow


def init_surface_space_wf(name: str = "surface_space_wf", *, space: str | SurfaceSpace) -> Workflow:
    """Resample the vertex maps to a surface template, named as for `--output-spaces`.

    inputnode: `white`, `sphere`, `curv`, `sulc` and `vertex_thickness`. outputnode: `maps`.
    """
    own = find_surface_space(space) if isinstance(space, str) else space
    step = interfaces.ResampleSurfaceMaps(template_spheres=list(own.spheres), space=own.entities)
    return around(step, "surface_space", name, MAPS, ["maps"])


def init_atlas_wf(name: str = "atlas_wf", *, atlas: str | Path | AtlasSource) -> Workflow:
    """Add an atlas, named as for `--atlas`.

    inputnode: `working_maps`, `preproc`, `white`, `sphere`, `curv`, `sulc`, `vertex_thickness` and `parcels`.
    outputnode: the atlas's `parcels`, `labels`, `legend` and `morph`.
    """
    own = atlas if isinstance(atlas, AtlasSource) else find_atlas(str(atlas))
    step = interfaces.ApplyAtlas(atlas=own.name, atlas_files=list(own.files))
    inputs = ["working_maps", "preproc", "parcels", *MAPS]
    return around(step, "atlas", name, inputs, ["parcels", "labels", "legend", "morph"])


def init_export_wf(name: str = "export_wf") -> Workflow:
    """Write a FreeSurfer subject folder.

    inputnode: `subject_dir`, the outputs of `init_anat_wf(surfaces=True)` that `ExportFreeSurfer` takes and,
    optionally, its `atlases` and `source`. outputnode: `subject_dir`.
    """
    inputs = ["subject_dir", "source", "atlases", "preproc", "brain_mask", "aparcaseg", "morph", "to_template"]
    return around(interfaces.ExportFreeSurfer(), "export", name, [*inputs, *BUILT, "vertex_thickness"], ["subject_dir"])

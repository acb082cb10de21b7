"""From a T1w scan to its labels, volumes and thickness."""

from collections.abc import Sequence
from pathlib import Path

from nipype import Workflow

from bids_app import interfaces
from bids_app.settings import Normalisation
from bids_app.workflows.base import ends, join, network_options, reader, same
from bids_app.workflows.surfaces import BUILT, init_surface_wf

IMAGES = ("preproc", "brain_mask", "intracranial_mask", "aparcaseg", "dseg", "tpms", "thickness")


def init_anat_wf(
    name: str = "anat_wf",
    *,
    surfaces: bool = False,
    figures: bool = False,
    models: Sequence[str | Path] = (),
    normalisation: Normalisation | None = None,
    device: str = "auto",
    omp_nthreads: int = 1,
) -> Workflow:
    """Measure one T1w scan. `models` are bundles to use in place of the shipped ones.

    inputnode: `t1w`, and optionally `corrected_mask`.
    outputnode: the table `morph`; on the scan's grid, `preproc`, `brain_mask`, `intracranial_mask`, `aparcaseg`,
    `dseg`, `tpms` and `thickness`; the affine `to_template`; `quality`, `flags` and `notes`; and `figures`, if wanted.
    `working_maps` feeds `init_surface_wf`. With `surfaces`, that runs too, and its outputs are added.
    """
    options = network_options(models, device, omp_nthreads)
    meshes = (*BUILT, "vertex_thickness", "fsaverage5") if surfaces else ()
    results = "morph", *IMAGES, "working_maps", "to_template", "quality", "flags", "notes", "figures", *meshes
    inputnode, outputnode = ends(["t1w", "corrected_mask"], results)
    conform = reader(interfaces.Conform(contrast="T1w"), "conform")
    strip = reader(interfaces.SkullStrip(**options["brainmask"]), "skull_strip")
    n4 = interfaces.CorrectBias().node("n4")
    register = interfaces.Register().node("register")
    normalise = interfaces.Normalise(**options["anatomy"]).node("normalise")
    segment = interfaces.Segment(**options["anatomy"]).node("segment")
    parcellate = interfaces.Parcellate(**options["parcels"]).node("parcellate")
    thickness = interfaces.MeasureThickness().node("thickness")
    faults = interfaces.FindFaults().node("faults")
    tabulate = interfaces.Tabulate().node("tabulate")
    native = interfaces.ResampleToScan().node("native")
    keep = interfaces.KeepMaps().node("keep_maps")
    quality = interfaces.AssessQuality().node("quality")
    if normalisation:
        normalise.inputs.normalisation = normalisation

    head, mask = [("out_file", "in_file")], [("working_mask", "mask_file")]
    workflow = Workflow(name)
    workflow.connect(
        [
            (inputnode, conform, [("t1w", "in_file")]),
            (inputnode, strip, same("corrected_mask")),
            (conform, strip, head),
            (conform, n4, head),
            (strip, n4, mask),
            (strip, register, mask),
            (n4, register, same("brain_file")),
            (strip, normalise, mask),
            (n4, normalise, same("brain_file")),
            (register, normalise, same("to_template")),
            (strip, segment, mask),
            (register, segment, same("to_template")),
            (normalise, segment, [("out_file", "in_file")]),
            (strip, parcellate, mask),
            (register, parcellate, same("to_template")),
            (segment, parcellate, same("probability_files")),
            (segment, thickness, same("white_file", "cortex_file", "estimate_file")),
            (parcellate, thickness, same("parcels_file", "labels_file")),
            (inputnode, faults, [("t1w", "source_file")]),
            (conform, faults, head),
            (strip, faults, [*mask, *same("icv")]),
            (register, faults, same("to_template")),
            (normalise, faults, [("out_file", "normalised_file")]),
            (parcellate, faults, same("labels_file")),
            (faults, tabulate, same("faults")),
            (strip, tabulate, same("icv")),
            (parcellate, tabulate, same("volumes_file")),
            (thickness, tabulate, [("rows_file", "thickness_rows")]),
            (inputnode, native, [("t1w", "source_file")]),
            (conform, native, [("out_file", "conformed_file"), ("scale", "scale")]),
            (strip, native, [*mask, *same("intracranial_file")]),
            (n4, native, same("field_file")),
            (segment, native, same("tissue_files")),
            (parcellate, native, same("labels_file")),
            (thickness, native, same("thickness_file")),
            (tabulate, native, same("has_thickness")),
            (segment, keep, same("white_file", "cortex_file")),
            (parcellate, keep, same("labels_file")),
            (thickness, keep, same("unmasked_file", "chords_file")),
            (tabulate, keep, same("has_thickness")),
            (conform, quality, same("scale")),
            (n4, quality, same("brain_file", "white_level")),
            (register, quality, same("fit")),
            (faults, quality, same("artefacts")),
            (normalise, quality, same("intensities")),
            (segment, quality, same("white_file")),
            (parcellate, quality, same("labels_file")),
            (thickness, quality, same("white_area")),
            (tabulate, quality, same("morph")),
            (register, outputnode, same("to_template")),
            (keep, outputnode, same("working_maps")),
            (native, outputnode, same(*(own for own in IMAGES if own != "aparcaseg"))),
            (quality, outputnode, same("quality")),
        ]
    )
    if surfaces:
        nested = init_surface_wf(figures=figures)
        sources = (keep, "working_maps"), (tabulate, "morph"), (native, "preproc")
        workflow.connect([(node, nested, [(own, f"inputnode.{own}")]) for node, own in sources])
        workflow.connect(
            [(nested, outputnode, [(f"outputnode.{own}", own) for own in ("morph", "aparcaseg", *meshes)])]
        )
    else:
        workflow.connect([(tabulate, outputnode, same("morph")), (native, outputnode, same("aparcaseg"))])
    later = [nested] if surfaces else []
    join(workflow, "flags", [tabulate, quality, *later], outputnode)
    join(workflow, "notes", [strip, tabulate, *later], outputnode)
    if figures:
        draw_head, draw = interfaces.DrawHead().node("head_figures"), interfaces.DrawAnatomy().node("figures")
        workflow.connect(
            [
                (conform, draw_head, head),
                (strip, draw_head, mask),
                (conform, draw, head),
                (strip, draw, mask),
                (n4, draw, same("field_file", "brain_file")),
                (normalise, draw, [("out_file", "normalised_file")]),
                (parcellate, draw, same("labels_file")),
                (thickness, draw, same("thickness_file")),
                (tabulate, draw, same("has_thickness")),
            ]
        )
        join(workflow, "figures", [draw_head, draw, *later], outputnode)
    return workflow

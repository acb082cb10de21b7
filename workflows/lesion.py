"""From a FLAIR scan to its glioma or its white-matter lesions."""

from collections.abc import Sequence
from pathlib import Path

from nipype import Workflow

from bids_app import interfaces
from bids_app.settings import Lesion, Task
from bids_app.workflows.base import ends, join, network_options, reader, same

RESULTS = ("brain_mask", "lesion_mask", "probability", "volumes")


def init_glioma_wf(
    name: str = "glioma_wf",
    *,
    regions: bool = False,
    figures: bool = False,
    models: Sequence[str | Path] = (),
    device: str = "auto",
    omp_nthreads: int = 1,
) -> Workflow:
    """Segment the whole tumour in one FLAIR scan. `models` are bundles to use in place of the shipped ones.

    inputnode: `flair`; optionally `corrected_mask` (of the brain) and `corrected_lesion`; and, for `regions`, the
    `t1ws` of `LocateLesion`.
    outputnode: the table `volumes`; on the scan's grid, `brain_mask`, `lesion_mask` and `probability`; `flags` and
    `notes`; and `regions` and `figures`, if asked for.
    """
    return _lesion_wf("glioma", name, regions, figures, network_options(models, device, omp_nthreads))


def init_wmh_wf(
    name: str = "wmh_wf",
    *,
    regions: bool = False,
    figures: bool = False,
    models: Sequence[str | Path] = (),
    device: str = "auto",
    omp_nthreads: int = 1,
) -> Workflow:
    """Segment the white-matter lesions in one FLAIR scan. Its options and its ends are those of `init_glioma_wf`.

    The inputnode also takes a `tumour_mask`, whose tumour is not counted. `regions` has the volume by lobe.
    """
    return _lesion_wf("wmh", name, regions, figures, network_options(models, device, omp_nthreads))


FACTORIES = {"glioma": init_glioma_wf, "wmh": init_wmh_wf}


def _lesion_wf(
    kind: Lesion, name: str, regions: bool, figures: bool, options: dict[Task, dict[str, object]]
) -> Workflow:
    inputs = ["flair", "corrected_mask", "corrected_lesion", "t1ws", *["tumour_mask"] * (kind == "wmh")]
    inputnode, outputnode = ends(inputs, [*RESULTS, "flags", "notes", "regions", "figures"])
    conform = reader(interfaces.Conform(contrast="FLAIR"), "conform")
    strip = reader(interfaces.SkullStrip(tumour=True, screen=True, **options["brainmask"]), "skull_strip")
    standardise = interfaces.Standardise(model=options[kind]["model"]).node("standardise")
    segment = (interfaces.SegmentTumour if kind == "glioma" else interfaces.SegmentWMH)(**options[kind]).node("segment")
    native = interfaces.MeasureLesion(kind=kind).node("native")

    head, mask = [("out_file", "in_file")], [("working_mask", "mask_file")]
    workflow = Workflow(name)
    workflow.connect(
        [
            (inputnode, conform, [("flair", "in_file")]),
            (inputnode, strip, same("corrected_mask")),
            (conform, strip, head),
            (conform, standardise, head),
            (strip, standardise, mask),
            (inputnode, segment, [("corrected_lesion", "corrected_mask")]),
            (conform, segment, head),
            (strip, segment, mask),
            (standardise, segment, same("brain_file")),
            (inputnode, native, [("flair", "source_file")]),
            (strip, native, mask),
            (segment, native, same("probability_file", "lesion_file")),
            (native, outputnode, same(*RESULTS)),
        ]
    )
    if kind == "wmh":
        workflow.connect([(inputnode, segment, same("tumour_mask")), (segment, native, same("ventricles_file"))])
    join(workflow, "flags", [standardise, segment], outputnode)
    join(workflow, "notes", [strip, segment], outputnode)
    if regions:
        locate = interfaces.LocateLesion(kind=kind).node("regions")
        workflow.connect(
            [
                (inputnode, locate, same("t1ws")),
                (standardise, locate, same("brain_file")),
                (segment, locate, same("lesion_file")),
                (locate, outputnode, same("regions")),
            ]
        )
    if figures:
        draw_head = interfaces.DrawHead(kind=kind).node("head_figures")
        draw = interfaces.DrawLesion(kind=kind).node("figures")
        workflow.connect(
            [
                (conform, draw_head, head),
                (strip, draw_head, mask),
                (conform, draw, head),
                (strip, draw, mask),
                (segment, draw, same("lesion_file")),
            ]
        )
        join(workflow, "figures", [draw_head, draw], outputnode)
    return workflow

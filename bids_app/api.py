"""The Python API. It runs the command's own workflows, in the caller's process."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import nibabel as nib
import pandas as pd
from isal import igzip
from nibabel.spatialimages import SpatialImage

from bids_app.errors import BidsAppError, NothingMatchedError, UnusableScanError, UsageError
from bids_app.io.gifti import load_gifti
from bids_app.io.tables import read_own_table
from bids_app.runner.allocation import allocated_cpus
from bids_app.runner.scratch import run_scratch
from bids_app.schema import outputs
from bids_app.schema.flags import NO_SURFACES, Flag
from bids_app.schema.lesions import KINDS
from bids_app.settings import Lesion, Normalisation

if TYPE_CHECKING:
    from nipype import Workflow

    from bids_app.workflows.execution import Outcome

Image = str | Path | SpatialImage
TEXT_COLUMNS = (
    "participant_id",
    "session_id",
    "site",
    "rater",
    "reference",
    "pipeline",
)  # even where they look like numbers


@dataclass(frozen=True)
class Anatomy:
    """A T1w scan's results. The images lie on its own grid, and are held in memory."""

    table: pd.DataFrame  # region, measure and value
    preproc: nib.Nifti1Image
    brain_mask: nib.Nifti1Image
    intracranial_mask: nib.Nifti1Image | None  # None for a stripped scan
    aparcaseg: nib.Nifti1Image
    dseg: nib.Nifti1Image
    tpms: dict[str, nib.Nifti1Image]  # GM, WM and CSF
    thickness: nib.Nifti1Image | None  # None if the scan cannot give thickness
    quality: dict[str, float]
    flags: list[Flag]
    notes: list[str]
    surfaces: dict[str, nib.GiftiImage]  # by the command's file endings, less the extension: hemi-L_white


@dataclass(frozen=True)
class Lesions:
    """A FLAIR scan's results. The images lie on its own grid, and are held in memory."""

    table: pd.DataFrame  # region, measure and value
    mask: nib.Nifti1Image
    probability: nib.Nifti1Image
    brain_mask: nib.Nifti1Image
    flags: list[Flag]
    notes: list[str]
    regions: pd.DataFrame | None = None  # with a T1w: those that a tumour touches, or the lobes


def measure_t1w(
    image: Image,
    *,
    surfaces: bool = False,
    brain_mask: Image | None = None,
    models: Sequence[str | Path] = (),
    normalisation: Normalisation | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Anatomy:
    """Label a T1w head, and measure its volumes (mm³) and cortical thickness (mm).

    With `surfaces`, also build the meshes and measure area (mm²); if they fail, a flag says why.
    `brain_mask` replaces the network's mask, and `models` are bundles to use in place of the shipped ones.
    Raises `UnusableScanError` for a scan that cannot be measured.
    """
    from bids_app.workflows import init_anat_wf, init_surface_wf  # the networks take seconds to import

    workflow = init_anat_wf(
        models=models,
        normalisation=normalisation,
        device=device,
        omp_nthreads=threads or allocated_cpus(),
    )
    with run_scratch(None) as scratch:
        outcome = _run(workflow, scratch, device, t1w=image, corrected_mask=brain_mask)
        if surfaces:
            _add_surfaces(init_surface_wf(), scratch, outcome)
        images = _images(outcome)
        return Anatomy(
            read_own_table(outcome.files[outputs.MORPH]),
            images[outputs.PREPROC],
            images[outputs.BRAIN_MASK],
            images.get(outputs.INTRACRANIAL_MASK),
            images[outputs.APARCASEG],
            images[outputs.TISSUES],
            {tissue: images[ending] for tissue, ending in outputs.TISSUE_PROBABILITIES.items()},
            images.get(outputs.THICKNESS),
            outcome.quality,
            outcome.flags,
            outcome.notes,
            {name.partition(".")[0]: load_gifti(path) for name, path in outcome.files.items() if name.endswith(".gii")},
        )


def segment_lesions(
    image: Image,
    kind: Lesion,
    *,
    t1w: Anatomy | None = None,
    tumour: Image | None = None,
    brain_mask: Image | None = None,
    models: Sequence[str | Path] = (),
    device: str = "auto",
    threads: int | None = None,
) -> Lesions:
    """Segment the lesions of one kind in a FLAIR head, `wmh` or `glioma`, and measure them in mL.

    `t1w` is the same session's result from `measure_t1w`, and gives the regions. For `wmh`, `tumour` is a mask of what
    must not be counted. The rest is as for `measure_t1w`.
    """
    from bids_app.workflows.lesion import FACTORIES

    if kind not in KINDS:
        raise UsageError(f"kind={kind!r}: the kinds of lesion are 'wmh' and 'glioma'")
    if tumour is not None and kind != "wmh":
        raise UsageError("tumour is for kind='wmh'")
    if not isinstance(t1w, Anatomy | None):
        raise UsageError("t1w takes the result of measure_t1w, not an image")
    workflow = FACTORIES[kind](
        regions=bool(t1w), models=models, device=device, omp_nthreads=threads or allocated_cpus()
    )
    with run_scratch(None) as scratch:
        if t1w:
            head = enumerate((t1w.preproc, t1w.brain_mask, t1w.aparcaseg))
            paths = tuple(_as_file(own, scratch / f"t1w{place}.nii") for place, own in head)
            workflow.get_node("inputnode").inputs.t1ws = {"T1w": paths}
        outcome = _run(workflow, scratch, device, flair=image, corrected_mask=brain_mask, tumour_mask=tumour)
        images, names = _images(outcome), KINDS[kind]
        regions = outcome.files.get(names.regions)
        return Lesions(
            read_own_table(outcome.files[names.volumes]),
            images[names.mask],
            images[names.probability],
            images[names.brain_mask],
            outcome.flags,
            outcome.notes,
            read_own_table(regions).drop(columns="t1w") if regions else None,
        )


def load_study(output_dir: str | Path) -> dict[str, pd.DataFrame]:
    """The group level's tables by name, such as `morph_wide`, `contrast` and, of a named analysis, `NAME/contrast`."""
    folder = Path(output_dir, "group")
    paths = [path for path in (*folder.glob("*.tsv"), *folder.glob("*/*.tsv")) if path.with_suffix(".json").exists()]
    if not paths:
        raise NothingMatchedError(f"{output_dir}: no group tables here. Run the group level first")
    names = {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(paths)}
    return {name: read_own_table(path, text=TEXT_COLUMNS) for name, path in names.items()}


def _run(workflow: "Workflow", scratch: Path, device: str, **images: Image | None) -> "Outcome":
    """The first image is the scan."""
    from bids_app.networks.inference import choose_device
    from bids_app.workflows.execution import run_workflow

    choose_device(device)
    paths = {name: _as_file(image, scratch / f"{name}.nii") for name, image in images.items() if image is not None}
    workflow.get_node("inputnode").inputs.trait_set(**paths)
    outcome = run_workflow(workflow, scratch)
    if failure := outcome.fatal:
        scan = next(iter(images.values()))
        kind = UnusableScanError if failure.code == "unusable_input" else BidsAppError
        raise kind(f"{scan if isinstance(scan, str | Path) else 'The image'}: {failure.message}")
    return outcome


def _add_surfaces(workflow: "Workflow", scratch: Path, outcome: "Outcome") -> None:
    from bids_app.workflows.execution import run_workflow

    endings = {"working_maps": outputs.WORKING_MAPS, "morph": outputs.MORPH, "preproc": outputs.PREPROC}
    inputs = {name: outcome.files[ending] for name, ending in endings.items() if ending in outcome.files}
    workflow.get_node("inputnode").inputs.trait_set(**inputs)
    if outputs.WORKING_MAPS not in outcome.files:
        outcome.notes.append(NO_SURFACES)
    elif failure := (more := run_workflow(workflow, scratch)).fatal:
        outcome.flags.append(Flag("step_failed", f"No surfaces: {failure.message}."))
    else:
        outcome.files |= more.files
        outcome.quality |= more.quality
        outcome.flags += more.flags
        outcome.notes += more.notes


def _as_file(image: Image, spare: Path) -> Path:
    if isinstance(image, str | Path):
        return Path(image).expanduser().absolute()
    if image.affine is None:
        raise UnusableScanError("The image has no affine, so its left and right are unknown")
    nib.save(copy.copy(image), spare)  # saving changes an image's file name
    return spare


def _images(outcome: "Outcome") -> dict[str, nib.Nifti1Image]:
    return {
        ending: nib.Nifti1Image.from_bytes(igzip.decompress(path.read_bytes()))
        for ending, path in outcome.files.items()
        if ending.endswith(".nii.gz") and ending != outputs.WORKING_MAPS
    }

"""The step that writes a scan's results as a FreeSurfer subject folder."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nibabel import affines
from nipype.interfaces.base import Directory, TraitedSpec, traits

from bids_app.image import registration
from bids_app.interfaces import files
from bids_app.interfaces.base import InputFile, Inputs, Step, required
from bids_app.interfaces.surfaces import pair, read_meshes, read_values
from bids_app.io import exports, gifti
from bids_app.io.checksum import checksum
from bids_app.io.recon_writer import SubjectFolder, one_word
from bids_app.io.tables import read_numbers
from bids_app.schema import labels, legends
from bids_app.schema.legends import DEFAULT_ATLAS, HEMIS
from bids_app.volume import Volume, bounding_box

WHITE_LEVEL = 110
SURFACES = {"pial": "pial", "midthickness": "midthickness", "inflated": "inflated"}
SURFACES |= {"white": "white", "smoothwm": "white", "sphere": "sphere", "sphere.reg": "sphere"}
MEASURES = {  # of aseg.stats, by their short names
    **{name: (name.replace("Vol", ""), name) for name in labels.WHOLE_BRAIN},
    "lhCortexVol": ("lhCortex", "Left-Cerebral-Cortex"),
    "rhCortexVol": ("rhCortex", "Right-Cerebral-Cortex"),
    "CortexVol": ("Cortex", "Cortex"),
    "ICV": ("IntraCranialVol", "ICV"),
}


class ExportFreeSurfer(Step):
    """Write `mri/`, `surf/`, `label/` and `stats/` for tools that read recon-all's results."""

    always_run = True  # Nipype's cache cannot see into a folder

    class input_spec(Inputs):
        subject_dir = Directory(mandatory=True, desc="an absolute path. Only files of an earlier export are replaced")
        source = traits.Str(desc="tells this scan from others, whose exports are not replaced; by default by its head")
        preproc = required("the bias-corrected head")
        brain_mask = required("its brain mask, on the same grid")
        aparcaseg = required("from MeasureSurfaces")
        morph = required("from MeasureSurfaces")
        to_template = required("the affine to the bundled template")
        white = pair("from BuildSurfaces")
        pial = pair("from BuildSurfaces")
        midthickness = pair("from BuildSurfaces")
        inflated = pair("from BuildSurfaces")
        sphere = pair("from BuildSurfaces")
        curv = pair("from BuildSurfaces")
        sulc = pair("from BuildSurfaces")
        parcels = pair("from BuildSurfaces")
        vertex_thickness = pair("from MeasureSurfaces")
        atlases = traits.Dict(
            traits.Str, traits.List(InputFile), desc="by name, from ApplyAtlas: both `parcels`, `labels` and `morph`"
        )

    class output_spec(TraitedSpec):
        subject_dir = Directory(exists=True, desc="the folder")

    def compute(self) -> dict[str, Any]:
        inputs, target = self.inputs, Path(self.inputs.subject_dir)
        atlases = {DEFAULT_ATLAS: [*inputs.parcels, inputs.aparcaseg, inputs.morph], **(self.given("atlases") or {})}
        folder = self._volumes(Path("staged", target.name), {name: own[2] for name, own in atlases.items()})
        for side, (hemi, (mesh, white)) in enumerate(zip(HEMIS, read_meshes(inputs.white), strict=True)):
            lh = HEMIS[hemi]
            read = {
                name: read_values([getattr(inputs, name)[side]])[0] for name in {*SURFACES.values(), "curv", "sulc"}
            }
            [thickness], [default] = read_values([inputs.vertex_thickness[side]]), read_values([inputs.parcels[side]])
            for name, source in SURFACES.items():
                folder.surface(f"{lh}.{name}", read[source], mesh.faces)
            maps = {
                "thickness": thickness,
                "curv": read["curv"],
                "sulc": read["sulc"],
                "area": np.where(np.isnan(thickness), np.nan, mesh.vertex_areas(white)),
            }
            for name, values in maps.items():
                folder.vertex_map(f"{lh}.{name}", values)
            folder.label(f"{lh}.cortex", white, default > 0)
            for name, own in atlases.items():
                parcels, legend = gifti.load_labels(Path(own[side]))
                folder.annotation(f"{lh}.{_stem(name)}", parcels, legend)
                _parcel_stats(folder, f"{lh}.{_stem(name)}", hemi, parcels, legend, thickness, Path(own[3]))
        scan = self.given("source") or checksum([Path(inputs.preproc)])
        exports.deliver(folder.path, target, scan, checksum(map(Path, inputs.white)))
        return {"subject_dir": target}

    def _volumes(self, path: Path, label_files: dict[str, str]) -> SubjectFolder:
        head, mask = files.load(self.inputs.preproc), files.load(self.inputs.brain_mask, np.uint8)
        box = bounding_box(mask.data > 0, margin=2)
        folder = SubjectFolder(path, affines.apply_affine(mask.affine, [(own.start + own.stop) // 2 for own in box]))

        def conformed(volume: Volume, *, labels: bool = True) -> np.ndarray:
            """Only the box that the volume covers is computed."""
            part = folder.grid.around(volume.grid)
            data = np.zeros(folder.grid.shape, volume.data.dtype, order="F")
            data[part] = registration.resample(volume, np.eye(4), folder.grid.crop(part), labels=labels).data
            return data

        ids = {name: conformed(files.load(own, np.int16).crop(box)) for name, own in label_files.items()}
        image = conformed(head, labels=False)
        image *= WHITE_LEVEL / np.median(image.T[(ids[DEFAULT_ATLAS].T == 2) | (ids[DEFAULT_ATLAS].T == 41)])
        image = image.clip(0, 255, out=image).round(out=image).astype(np.uint8)
        numbers = np.arange(labels.MAX_ID + 1)
        aseg = np.select([numbers < 1000, numbers < 2000], [numbers, 3], 42).astype(np.uint8)[ids[DEFAULT_ATLAS].T].T
        folder.volume(image, "orig", "T1")
        folder.volume(image * conformed(mask.crop(box)), "brain", "brainmask")
        folder.volume(aseg, "aseg")
        for name, own in ids.items():
            folder.volume(own, f"{_stem(name)}+aseg")
        folder.talairach(files.read_transform(self.inputs.to_template))

        table, counts = read_numbers(Path(self.inputs.morph)), np.bincount(aseg[aseg > 0], minlength=256)
        folder.stats(
            "aseg",
            [(long, short, long, table[region, "volume"][0], "mm^3") for short, (long, region) in MEASURES.items()],
            "Index SegId NVoxels Volume_mm3 StructName",
            [
                (row, number, counts[number], table[name, "volume"][0], name)
                for row, (number, name) in enumerate(labels.ASEG_NAMES.items(), 1)
            ],
        )
        return folder


def _stem(atlas: str) -> str:
    return legends.FREESURFER_ATLASES.get(atlas, f"aparc.{atlas}")


def _parcel_stats(
    folder: SubjectFolder,
    name: str,
    hemi: str,
    parcels: np.ndarray,
    legend: legends.Legend,
    thickness: np.ndarray,
    morph: Path,
) -> None:
    table = files.read_rows(str(morph)).set_index(["region", "measure"])["value"]
    spread, counts = pd.Series(thickness, dtype=float).groupby(parcels).std(), np.bincount(parcels, minlength=1000)
    rows: list[tuple[Any, ...]] = [
        (
            one_word(legend.names[number]),
            counts[number],
            *(table[legends.region_name(hemi, legend.names[number]), own] for own in ("area", "volume", "thickness")),
            spread.get(number, math.nan),
        )
        for number in legend.parcels
    ]
    whole = [
        ("Cortex", "NumVert", "Number of Vertices", counts[1:].sum(), "unitless"),
        ("Cortex", "WhiteSurfArea", "White Surface Total Area", sum(row[2] for row in rows), "mm^2"),
        ("Cortex", "MeanThickness", "Mean Thickness", float(thickness[parcels > 0].mean()), "mm"),
    ]
    folder.stats(name, whole, "StructName NumVert SurfArea GrayVol ThickAvg ThickStd", rows)

"""The step that adds another atlas's parcels to finished surfaces."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import TraitedSpec, traits

from bids_app.interfaces import files
from bids_app.interfaces.base import InputFile, Inputs, Step, derivative, derivatives, required
from bids_app.interfaces.surfaces import pair, read_meshes, read_values, registered, write_labels
from bids_app.io.atlases import read_atlas_file
from bids_app.io.images import load_grid
from bids_app.io.working_maps import load_maps
from bids_app.schema import labels, legends, outputs
from bids_app.schema.legends import HEMIS, Legend, volume_ids
from bids_app.surfaces import atlas
from bids_app.surfaces.resampling import Sphere
from bids_app.surfaces.ribbon import Ribbon


class ApplyAtlas(Step):
    """Label the surfaces and the cortex with an atlas, and measure its parcels."""

    class input_spec(Inputs):
        atlas = traits.Str(mandatory=True, desc="DKT or Destrieux or, with `atlas_files`, any name for the outputs")
        atlas_files = traits.List(InputFile, desc="left and right .annot or .label.gii files on fsaverage")
        working_maps = required("from KeepMaps")
        preproc = required("an image on the scan's grid")
        white = pair("from BuildSurfaces")
        sphere = pair("from BuildSurfaces")
        curv = pair("from BuildSurfaces")
        sulc = pair("from BuildSurfaces")
        parcels = pair("from BuildSurfaces; they tell the medial wall")
        vertex_thickness = pair("from MeasureSurfaces")

    class output_spec(TraitedSpec):
        parcels = derivatives("the atlas's labels on each hemisphere")
        labels = derivative("FreeSurfer's ids, with the atlas's in the cortex")
        legend = derivative("TSV: the name and colour of each id")
        morph = derivative("TSV: each parcel's volume, thickness and area")

    def compute(self) -> dict[str, Any]:
        inputs, name = self.inputs, self.inputs.atlas
        whites, cortex = read_meshes(inputs.white), [own > 0 for own in read_values(inputs.parcels)]
        shapes = zip(whites, *map(read_values, (inputs.sphere, inputs.sulc, inputs.curv)), strict=True)
        found = {
            hemi: self._label(side, atlas.Folds(Sphere(mesh, sphere), sulc, curv), cortex[side])
            for side, (hemi, ((mesh, _), sphere, sulc, curv)) in enumerate(zip(HEMIS, shapes, strict=True))
        }
        rows = [(index, text, legends.colour_of(index)) for index, text in labels.ASEG_NAMES.items()]
        rows += [
            (legends.first_id(name, hemi) + own, legends.region_name(hemi, legend.names[own]), legend.colours[own])
            for hemi, (_, legend) in found.items()
            for own in legend.parcels
        ]
        maps, ids = load_maps(Path(inputs.working_maps)), volume_ids([own for own, _ in found.values()], name)
        ribbon, regions = Ribbon(maps, whites, np.concatenate(cortex)), rows[len(labels.ASEG_NAMES) :]
        thickness = np.concatenate([own * registered(own) for own in read_values(inputs.vertex_thickness)])
        table = ribbon.rows(ids, thickness, {text: [index] for index, text, _ in regions})
        image = ribbon.labels(ids).on_file_grid(load_grid(Path(inputs.preproc)))
        legend = pd.DataFrame(rows, columns=["index", "name", "color"])
        return {
            "parcels": [write_labels(*own, hemi, name) for hemi, own in found.items()],
            "labels": files.image_derivative(image, outputs.atlas_labels(name)),
            "legend": files.table_derivative(legend, outputs.atlas_labels(name, ".tsv")),
            "morph": files.table_derivative(table, outputs.atlas_table(name)),
        }

    def _label(self, side: int, folds: atlas.Folds, cortex: np.ndarray) -> tuple[np.ndarray, Legend]:
        if paths := self.given("atlas_files"):
            parcels, legend = read_atlas_file(Path(paths[side]))
            return atlas.carry(parcels, folds.sphere, cortex), legend
        name = self.inputs.atlas
        return atlas.classify(folds, atlas.shipped_atlas(name, list(HEMIS)[side]), cortex), legends.builtin_legend(name)

"""The steps that build cortical surfaces and measure on them. Lists of files are [left, right]."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from bids_app.anatomy import morphometry
from bids_app.anatomy.withholding import withheld_parcels
from bids_app.errors import UnusableScanError
from bids_app.interfaces import files
from bids_app.interfaces.base import InputFile, Inputs, Step, derivative, derivatives, flag_list, measures, required
from bids_app.io import gifti
from bids_app.io.images import load_grid
from bids_app.io.working_maps import load_maps
from bids_app.reports import layers
from bids_app.schema import labels, legends, outputs
from bids_app.schema.flags import NEEDS_THICKNESS
from bids_app.schema.legends import DEFAULT_ATLAS, HEMIS, volume_ids
from bids_app.surfaces import fsaverage, quality, standard
from bids_app.surfaces.filling import fill_hemispheres
from bids_app.surfaces.fsaverage import SIDES
from bids_app.surfaces.hemisphere import build_hemisphere
from bids_app.surfaces.mesh import Mesh
from bids_app.surfaces.resampling import Sphere
from bids_app.surfaces.ribbon import Ribbon

SPHERE_MM = 100


def pair(desc: str) -> traits.List:
    return traits.List(InputFile, minlen=2, maxlen=2, mandatory=True, desc=desc)


def read_meshes(paths: list[str]) -> list[tuple[Mesh, np.ndarray]]:
    return [(Mesh(faces), points.astype(float)) for points, faces in (gifti.load_arrays(Path(own)) for own in paths)]


def read_values(paths: list[str]) -> list[np.ndarray]:
    return [gifti.load_arrays(Path(path))[0] for path in paths]


def write_map(values: np.ndarray, hemi: str, measure: str, space: str | None = None) -> Path:
    gifti.save_map(values, hemi, measure, path := Path(outputs.vertex_map(hemi, measure, space)).absolute())
    return path


def write_labels(parcels: np.ndarray, legend: legends.Legend, hemi: str, atlas: str) -> Path:
    gifti.save_labels(parcels, legend, hemi, atlas, path := Path(outputs.vertex_labels(hemi, atlas)).absolute())
    return path


def _damaged(withheld: list[int]) -> list[str]:
    return sorted({"R" if number in labels.RIGHT_PARCEL_IDS else "L" for number in withheld})


def registered(thickness: np.ndarray) -> float:
    """A factor for what rests on a hemisphere's registration: NaN if some of it is withheld, and otherwise 1."""
    return np.nan if np.isnan(thickness).any() else 1.0


class BuildSurfaces(Step):
    """Make each hemisphere's meshes, register them to fsaverage, and give them parcels and thickness."""

    class input_spec(Inputs):
        working_maps = InputFile(desc="from KeepMaps, which gives none for a scan without thickness")
        morph = required("from Tabulate; a hemisphere with a parcel that is n/a counts as damaged")

    class output_spec(TraitedSpec):
        white = derivatives("meshes in the scan's RAS mm")
        pial = derivatives("with the same vertices and faces")
        midthickness = derivatives("halfway between those two")
        inflated = derivatives("for display")
        sphere = derivatives("on fsaverage's sphere, of radius 100 mm")
        curv = derivatives("mean curvature of the white surface per mm, positive in sulci")
        sulc = derivatives("sulcal depth in mm, positive in sulci")
        parcels = derivatives("Desikan-Killiany labels")
        raw_thickness = traits.List(File(exists=True), desc="before anything is withheld")
        quality = measures("defects, distortion and crossing faces")
        notes = traits.List(traits.Str, desc="names a damaged hemisphere")
        flags = flag_list("for those beyond their limits")

    def compute(self) -> dict[str, Any]:
        if not (path := self.given("working_maps")):
            raise UnusableScanError(NEEDS_THICKNESS)
        maps, results = load_maps(Path(path)), dict[str, Any]()
        filled = fill_hemispheres(maps.ids, maps.white, maps.cortex)
        damaged = _damaged(withheld_parcels(files.read_rows(self.inputs.morph)))
        built = {
            hemi: build_hemisphere(own, maps, hemi, damaged=hemi in damaged)
            for hemi, own in zip(HEMIS, filled, strict=True)
        }
        for hemi, own in built.items():
            points = own.white, own.pial, (own.white + own.pial) / 2, own.inflated, SPHERE_MM * own.folds.sphere.points
            written = {kind: Path(outputs.surface(hemi, kind)).absolute() for kind in outputs.SURFACES}
            for kind, vertices in zip(outputs.SURFACES, points, strict=True):
                gifti.save_surface(vertices, own.mesh.faces, hemi, kind, written[kind])
            written |= {
                "curv": write_map(own.folds.curv, hemi, "curv"),
                "sulc": write_map(own.folds.sulc, hemi, "sulc"),
                "raw_thickness": write_map(own.thickness, hemi, "thickness"),
                "parcels": write_labels(own.parcels, legends.builtin_legend(DEFAULT_ATLAS), hemi, DEFAULT_ATLAS),
            }
            results = {name: [*results.get(name, []), path] for name, path in written.items()}
        found = quality.surface_measures(list(built.values()))
        notes = [
            f"The {SIDES[hemi]} hemisphere is damaged or cut, which distorts its registration. It keeps the network's "
            "parcels, and has no values on a template or in another atlas."
            for hemi in damaged
        ]
        return results | {"notes": notes, "quality": found, "flags": quality.surface_flags(found)}


class MeasureSurfaces(Step):
    """Give the table and the label image the surfaces' parcels. What was n/a stays so."""

    class input_spec(Inputs):
        working_maps = required("from KeepMaps")
        morph = required("from Tabulate")
        preproc = required("an image on the scan's grid")
        white = pair("from BuildSurfaces")
        parcels = pair("from BuildSurfaces")
        raw_thickness = pair("from BuildSurfaces")

    class output_spec(TraitedSpec):
        morph = derivative("TSV: region, measure and value, now with area")
        aparcaseg = derivative("FreeSurfer's ids")
        labels_file = File(exists=True, desc="the same on the working grid")
        vertex_thickness = derivatives("millimetres: 0 on the medial wall, and NaN where it is withheld")
        quality = measures("mean_thickness")

    def compute(self) -> dict[str, Any]:
        inputs, parcels = self.inputs, read_values(self.inputs.parcels)
        maps, grid = load_maps(Path(inputs.working_maps)), load_grid(Path(inputs.preproc))
        ids, thickness = volume_ids(parcels, DEFAULT_ATLAS), np.concatenate(read_values(inputs.raw_thickness))
        ribbon = Ribbon(maps, read_meshes(inputs.white), ids > 0)
        image, rows = ribbon.labels(ids), ribbon.rows(ids, thickness, labels.CORTICAL_REGIONS)
        earlier = files.read_rows(inputs.morph)
        table = morphometry.revised(earlier, rows, morphometry.chord_rows(maps.chords, image.data))
        thickness[np.isin(ids, withheld := withheld_parcels(earlier))] = np.nan
        sides = dict(zip(HEMIS, np.split(thickness, [len(parcels[0])]), strict=True))
        for hemi in _damaged(withheld):
            sides[hemi][sides[hemi] == 0] = np.nan  # a cavity's wall cannot be told from the medial wall
        return {
            "morph": files.table_derivative(table, outputs.MORPH),
            "aparcaseg": files.image_derivative(image.on_file_grid(grid), outputs.APARCASEG),
            "labels_file": files.write(image, "labels"),
            "vertex_thickness": [write_map(values, hemi, "thickness") for hemi, values in sides.items()],
            "quality": {"mean_thickness": table.set_index(["region", "measure"])["value"]["Cortex", "thickness"]},
        }


class ResampleSurfaceMaps(Step):
    """Bring thickness, curvature and depth to a template's vertices; by default, with area, to fsaverage5's."""

    class input_spec(Inputs):
        white = pair("from BuildSurfaces")
        sphere = pair("from BuildSurfaces")
        vertex_thickness = pair("from MeasureSurfaces")
        curv = pair("from BuildSurfaces")
        sulc = pair("from BuildSurfaces")
        template_spheres = traits.List(InputFile, desc="the template's meshes on fsaverage's sphere")
        space = traits.Str("fsaverage5", usedefault=True, desc="names the outputs")

    class output_spec(TraitedSpec):
        maps = derivatives("each measure in each hemisphere")

    def compute(self) -> dict[str, Any]:
        inputs, given, written = self.inputs, self.given("template_spheres"), []
        targets = [Sphere.facing_out(*own) for own in read_meshes(given)] if given else [fsaverage.sphere()] * 2
        values = [read_values(paths) for paths in (inputs.vertex_thickness, inputs.curv, inputs.sulc)]
        for hemi, target, (mesh, white), sphere, *maps in zip(
            HEMIS, targets, read_meshes(inputs.white), read_values(inputs.sphere), *values, strict=True
        ):
            source, areas = Sphere(mesh, sphere), mesh.vertex_areas(white)
            moved = standard.maps_on(target, source, areas, dict(zip(outputs.VERTEX_MAPS, maps, strict=True)))
            if not given:
                moved["area"] = standard.areas_on_fsaverage5(areas * (maps[0] > 0), source)
            written += [
                write_map(own * registered(maps[0]), hemi, measure, inputs.space) for measure, own in moved.items()
            ]
        return {"maps": written}


class DrawSurfaces(Step):
    """Draw the white and pial surfaces, and the labels that they revised."""

    class input_spec(Inputs):
        white = pair("from BuildSurfaces")
        pial = pair("from BuildSurfaces")
        labels_file = required("from MeasureSurfaces")

    class output_spec(TraitedSpec):
        figures = derivatives("layers for the report's viewer")

    def compute(self) -> dict[str, Any]:
        white, faces = zip(*(gifti.load_arrays(Path(path)) for path in self.inputs.white), strict=True)
        pial = [gifti.load_arrays(Path(path))[0] for path in self.inputs.pial]
        drawn = {
            "surfaces": layers.mesh_layer(faces, white, pial),
            "labels": layers.label_layer(files.read(self.inputs.labels_file)),
        }
        return {"figures": files.figure_derivatives("surfaces", drawn)}

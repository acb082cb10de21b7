"""Whether a scan's surfaces can be trusted."""

from collections.abc import Sequence

from bids_app.schema.flags import Flag, FlagCode
from bids_app.schema.limits import passed_limit
from bids_app.surfaces import fsaverage
from bids_app.surfaces.hemisphere import Hemisphere
from bids_app.surfaces.standard import areas_on_fsaverage5

MEANINGS: dict[FlagCode, str] = {
    "surface_defects": "The white matter had many holes and handles, as with motion or noise",
    "surface_distortion": "Part of the surface does not fit the template, as when it wraps something not brain",
    "surface_crossings": "Some faces of the surfaces pass through others",
}


def surface_measures(hemispheres: Sequence[Hemisphere]) -> dict[str, float]:
    return {
        "surface_defects": float(sum(own.defects for own in hemispheres)),
        "surface_distortion": max(map(_compression, hemispheres)),
        "surface_crossings": sum(own.crossings for own in hemispheres)
        * 50
        / sum(len(own.mesh.faces) for own in hemispheres),
    }


def surface_flags(measures: dict[str, float]) -> list[Flag]:
    return [
        Flag(name, f"{meaning} ({passed}). Look at the surfaces.")
        for name, meaning in MEANINGS.items()
        if (passed := passed_limit(name, measures[name]))
    ]


def _compression(own: Hemisphere) -> float:
    """The most cortex that falls in a centimetre of the sphere, over the mean of the whole surface.

    The medial wall does not count: it wraps the hippocampus in some healthy heads, and not in others.
    """
    template, areas = fsaverage.sphere().mesh, own.mesh.vertex_areas(own.white)
    cortex = template.smooth(areas_on_fsaverage5(areas * (own.parcels > 0), own.folds.sphere), 3)
    return round(float(cortex.max() * template.size / areas.sum()), 3)

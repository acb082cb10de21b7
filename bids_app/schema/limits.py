"""The usual range of each QC measure that has one. A value outside it is flagged."""

from math import inf

from bids_app.schema.flags import FlagCode

LIMITS: dict[FlagCode, tuple[float, float]] = {
    "score": (65, inf),
    "cnr": (1.5, inf),
    "wm_unevenness": (-inf, 0.45),
    "template_overlap": (0.9, inf),
    "asymmetry": (-0.1, 0.1),
    "mean_thickness": (1.8, 3.2),
    "ghosting": (-inf, 0.13),
    "enhancement": (-inf, 0.013),
    "surface_defects": (-inf, 250),
    "surface_distortion": (-inf, 3.5),
    "surface_crossings": (-inf, 0.05),
}


def passed_limit(name: FlagCode, value: float) -> str | None:
    """For a value outside its usual range: the value and that limit, in words."""
    low, high = LIMITS[name]
    return against_limit(name, value, low if value < low else high) if value < low or value > high else None


def against_limit(name: str, value: float, limit: float) -> str:
    return f"{name} is {value:.3g}; the limit is {limit:g}"

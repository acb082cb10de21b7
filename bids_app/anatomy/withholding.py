"""A wrong number is worse than none: what a fault spoils becomes n/a, and a flag says why."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_app.schema import labels
from bids_app.schema.flags import Flag, FlagCode


@dataclass(frozen=True)
class Fault:
    flag: Flag
    regions: Sequence[str] = ()
    volumes: bool = True  # are spoilt, beside thickness


def listed_fault(code: FlagCode, cause: str, regions: Sequence[str]) -> Fault:
    return Fault(Flag(code, f"{cause}, so these are n/a: {', '.join(regions)}."), regions)


def regions_with(ids: Iterable[int]) -> list[str]:
    """The regions of these ids, with the lobes and hemispheres that include them."""
    spoilt = set(ids)
    return [name for name, own in labels.REGIONS.items() if spoilt.intersection(own)]


def withheld_parcels(table: pd.DataFrame) -> list[int]:
    """The ids of those whose thickness is n/a."""
    regions = set(table.loc[(table["measure"] == "thickness") & table["value"].isna(), "region"])
    return [number for number, name in labels.PARCEL_NAMES.items() if name in regions]


def withhold(table: pd.DataFrame, faults: Sequence[Fault]) -> pd.DataFrame:
    table = table.copy()
    for fault in faults:
        spoilt = table["region"].isin(fault.regions) & ((table["measure"] != "volume") | fault.volumes)
        table.loc[spoilt, "value"] = np.nan
    return table

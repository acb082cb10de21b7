"""The study's values in the layouts that people and their scripts expect."""

import numpy as np
import pandas as pd

from bids_app.group.collect import Study
from bids_app.schema import labels

ICV = ("ICV", "volume")
Key = tuple[str, str]
SIDES = {"lh": "Left", "rh": "Right"}
ENIGMA_VOLUMES = {
    "LatVent": "Lateral-Ventricle",
    "thal": "Thalamus",
    "caud": "Caudate",
    "put": "Putamen",
    "pal": "Pallidum",
    "hippo": "Hippocampus",
    "amyg": "Amygdala",
    "accumb": "Accumbens-area",
}
# The rows of FreeSurfer's aseg.stats that we measure, in its order.
ASEG_ORDER = (
    4,
    5,
    7,
    8,
    10,
    11,
    12,
    13,
    14,
    15,
    16,
    17,
    18,
    26,
    28,
    31,
    43,
    44,
    46,
    47,
    49,
    50,
    51,
    52,
    53,
    54,
    58,
    60,
    63,
    77,
    85,
    *labels.CALLOSUM_PARTS,
)


def wide_name(key: Key) -> str:
    return "ICV" if key == ICV else "_".join(key)


def wide_table(study: Study, values: pd.DataFrame, excluded: pd.Series) -> pd.DataFrame:
    numbers = values.reindex(columns=[ICV, *(key for key in values.columns if key != ICV)])
    ours = [
        study.scans.assign(excluded=excluded),
        study.quality.add_prefix("qc_"),
        numbers.set_axis(list(map(wide_name, numbers)), axis=1),
    ]
    taken = {"scan", *(name for table in ours for name in table.columns)}
    theirs = study.cells.rename(columns=lambda name: f"participants_{name}" if name in taken else name)
    return pd.concat([ours[0], theirs, *ours[1:]], axis=1).reset_index()


def long_table(study: Study, excluded: pd.Series) -> pd.DataFrame:
    scans = study.scans.assign(excluded=excluded).reset_index().astype("category")
    scans["ICV"] = study.values.reindex(columns=[ICV]).to_numpy()
    keys = study.values.columns.to_frame(index=False).astype("category")
    scan, key = np.divmod(np.arange(study.values.size), len(keys))
    table = pd.concat([scans.take(scan).reset_index(drop=True), keys.take(key).reset_index(drop=True)], axis=1)
    if study.lesioned:
        table["lesion"] = np.concatenate(
            [keys["region"].isin(study.lesioned.get(name, ())) for name in study.scans.index]
        )
    first = [
        "scan",
        "participant_id",
        "session_id",
        "region",
        "measure",
        "value",
        "ICV",
        *["lesion"] * bool(study.lesioned),
    ]
    return table.assign(value=study.values.to_numpy().ravel())[
        [*first, "state", "reason", "excluded", "version", "pipeline"]
    ]


def freesurfer_tables(values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """As `aparcstats2table` and `asegstats2table` write them, by file name."""
    tables = {}
    for hemisphere, side in SIDES.items():
        for measure in ("thickness", "volume"):
            columns = {
                f"{hemisphere}_{name}_{measure}": (f"ctx-{hemisphere}-{name}", measure) for name in labels.PARCEL_LOBES
            }
            if measure == "thickness":
                columns[f"{hemisphere}_MeanThickness_thickness"] = (f"{side}-Cerebral-Cortex", measure)
            title = f"{hemisphere}.aparc.{measure}"
            tables[f"{title}.tsv"] = _sheet(values, title, columns | {"eTIV": ICV})
    regions = {labels.NAMES[number]: labels.NAMES[number] for number in ASEG_ORDER}
    regions |= {f"{hemisphere}CortexVol": f"{side}-Cerebral-Cortex" for hemisphere, side in SIDES.items()}
    regions |= {"CortexVol": "Cortex"}
    regions |= {
        f"{hemisphere}CerebralWhiteMatterVol": f"{side}-Cerebral-White-Matter" for hemisphere, side in SIDES.items()
    }
    volumes = {name: (region, "volume") for name, region in regions.items()}
    return tables | {
        "aseg.volume.tsv": _sheet(values, "Measure:volume", volumes | {"EstimatedTotalIntraCranialVol": ICV})
    }


def enigma_tables(values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """We do not measure surface area, so its two columns are empty."""
    thickness = {
        f"{side[0]}_{name}_thickavg": (f"ctx-{hemisphere}-{name}", "thickness")
        for hemisphere, side in SIDES.items()
        for name in labels.PARCEL_LOBES
    }
    for column, measure in (("Thickness", "thickness"), ("SurfArea", "area")):
        thickness |= {f"{side[0]}{column}": (f"{side}-Cerebral-Cortex", measure) for side in SIDES.values()}
    volumes = {
        f"{side[0]}{short}": (f"{side}-{name}", "volume")
        for short, name in ENIGMA_VOLUMES.items()
        for side in SIDES.values()
    }
    return {
        "CorticalMeasuresENIGMA_ThickAvg.csv": _sheet(values, "SubjID", thickness | {"ICV": ICV}),
        "LandRvolumes.csv": _sheet(values, "SubjID", volumes | {"ICV": ICV}),
    }


def _sheet(values: pd.DataFrame, title: str, columns: dict[str, Key]) -> pd.DataFrame:
    return (
        values.reindex(columns=list(columns.values())).set_axis(list(columns), axis=1).rename_axis(title).reset_index()
    )

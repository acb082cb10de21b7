"""The study's values in the layouts that people and their scripts expect."""

import numpy as np
import pandas as pd

from bids_app.group.study import Study
from bids_app.schema import labels
from bids_app.stats.model import ICV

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
ASEG_ORDER = sorted(labels.ASEG_NAMES.keys() - {2, 41})  # as in aseg.stats, whose white matter is from the surfaces
USERS_WIN = ["years", "scanner", "voxel_mm"]  # over our columns of these names
GGSEG = {name: name.removeprefix("ctx-").replace("-", "_") for name in labels.PARCEL_NAMES.values()}
GGSEG |= {name: name for name in labels.ASEG_NAMES.values()}
GGSEG |= {f"{side}-Thalamus": f"{side}-Thalamus-Proper" for side in SIDES.values()}
GGSEG |= {"3rd-Ventricle": "x3rd-ventricle", "4th-Ventricle": "x4th-ventricle"}


def wide_name(key: Key) -> str:
    return "ICV" if key == ICV else "_".join(key)


def wide_table(study: Study, values: pd.DataFrame, excluded: pd.Series) -> pd.DataFrame:
    numbers = values.reindex(columns=[ICV, *(key for key in values.columns if key != ICV)])
    ours = [
        study.scans.drop(columns=study.cells.columns.intersection(USERS_WIN)).assign(excluded=excluded),
        study.quality.add_prefix("qc_"),
        numbers.set_axis(list(map(wide_name, numbers)), axis=1),
    ]
    taken = {"scan", *(name for table in ours for name in table.columns)}
    theirs = study.cells.rename(columns=lambda name: f"participants_{name}" if name in taken else name)
    return pd.concat([ours[0], theirs, *ours[1:]], axis=1).copy().reset_index()  # the copy joins the columns' blocks


def by_region(tables: dict[str, pd.DataFrame], rows: pd.DataFrame) -> pd.DataFrame:
    """Tables with (region, measure) columns as the columns of one long table, after those of `rows`."""
    keys = next(iter(tables.values())).columns.to_frame(index=False).astype("category")
    row, key = np.divmod(np.arange(len(rows) * len(keys)), len(keys))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude=["number", "bool"]), "category"))
    table = pd.concat([rows.take(row).reset_index(drop=True), keys.take(key).reset_index(drop=True)], axis=1)
    return table.assign(**{name: own.to_numpy().ravel() for name, own in tables.items()})


def long_table(study: Study, excluded: pd.Series) -> pd.DataFrame:
    scans = study.scans.assign(excluded=excluded, ICV=study.values.reindex(columns=[ICV]).iloc[:, 0]).reset_index()
    numbers = {"value": study.values} | ({"lesion": study.touched} if study.lesioned else {})
    first = ["scan", "participant_id", "session_id", "region", "measure", "value", "ICV", *list(numbers)[1:]]
    return by_region(numbers, scans)[[*first, "state", "reason", "excluded", "version", "pipeline"]]


def freesurfer_tables(values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """As `aparcstats2table` and `asegstats2table` write them, by file name."""
    tables, sizes = {}, {"BrainSegVolNotVent": ("BrainSegVolNotVent", "volume"), "eTIV": ICV}
    for hemisphere, side in SIDES.items():
        for measure, whole in (("thickness", "MeanThickness"), ("area", "WhiteSurfArea"), ("volume", None)):
            columns = {
                f"{hemisphere}_{name}_{measure}": (f"ctx-{hemisphere}-{name}", measure) for name in labels.PARCEL_LOBES
            }
            if whole:
                columns[f"{hemisphere}_{whole}_{measure}"] = (f"{side}-Cerebral-Cortex", measure)
            title = f"{hemisphere}.aparc.{measure}"
            tables[f"{title}.tsv"] = _sheet(values, title, columns | sizes)
    regions = {labels.NAMES[number]: labels.NAMES[number] for number in ASEG_ORDER}
    regions |= {f"{hemisphere}CortexVol": f"{side}-Cerebral-Cortex" for hemisphere, side in SIDES.items()}
    regions |= {"CortexVol": "Cortex"} | {name: name for name in labels.WHOLE_BRAIN}
    volumes = {name: (region, "volume") for name, region in regions.items()}
    return tables | {
        "aseg.volume.tsv": _sheet(values, "Measure:volume", volumes | {"EstimatedTotalIntraCranialVol": ICV})
    }


def enigma_tables(values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The sheets of ENIGMA's protocols, by file name."""
    thickness, area = (
        {
            f"{side[0]}_{name}_{ending}": (f"ctx-{hemisphere}-{name}", measure)
            for hemisphere, side in SIDES.items()
            for name in labels.PARCEL_LOBES
        }
        for ending, measure in (("thickavg", "thickness"), ("surfavg", "area"))
    )
    whole = {
        f"{side[0]}{column}": (f"{side}-Cerebral-Cortex", measure)
        for column, measure in (("Thickness", "thickness"), ("SurfArea", "area"))
        for side in SIDES.values()
    }
    volumes = {
        f"{side[0]}{short}": (f"{side}-{name}", "volume")
        for short, name in ENIGMA_VOLUMES.items()
        for side in SIDES.values()
    }
    return {
        "CorticalMeasuresENIGMA_ThickAvg.csv": _sheet(values, "SubjID", thickness | whole | {"ICV": ICV}),
        "CorticalMeasuresENIGMA_SurfAvg.csv": _sheet(values, "SubjID", area | whole | {"ICV": ICV}),
        "LandRvolumes.csv": _sheet(values, "SubjID", volumes | {"ICV": ICV}),
    }


def _sheet(values: pd.DataFrame, title: str, columns: dict[str, Key]) -> pd.DataFrame:
    return (
        values.reindex(columns=list(columns.values())).set_axis(list(columns), axis=1).rename_axis(title).reset_index()
    )

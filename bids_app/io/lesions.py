"""What the results of FLAIR scans say of their session's T1w scans."""

from pathlib import Path

from bids_app.io.results import read_results
from bids_app.schema import outputs


def regions_with_lesion(output_dir: Path, t1w: Path) -> list[str] | None:
    """The regions of the T1w with this prefix that a lesion touches. None if one was found but not placed."""
    regions: list[str] = []
    ending = f"_{outputs.status('FLAIR')}"
    for path in sorted((output_dir / t1w).parent.glob(f"sub-*{ending}")):
        flair = read_results(output_dir, t1w.with_name(path.name.removesuffix(ending)), "FLAIR")
        if not flair or (volumes := flair.table(outputs.LESION_VOLUMES)) is None or not volumes["value"].any():
            continue
        table = flair.table(outputs.LESION_REGIONS)
        if table is None or t1w.name not in flair.status.provenance["t1w_sha256"]:
            return None
        regions += list(table.loc[table["t1w"] == t1w.name, "region"])
    return list(dict.fromkeys(regions))

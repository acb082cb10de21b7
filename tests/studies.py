"""Simulated participant-level outputs, for the group level's tests and benchmark."""

import numpy as np
import pandas as pd

from bids_app.io.status import Status, status_path, write_status
from bids_app.schema import labels

KEYS = [("ICV", "volume"), *((region, "volume") for region in labels.REGIONS)]
KEYS += [(region, measure) for region in labels.CORTICAL_REGIONS for measure in ("thickness", "thickness_chord")]
PROVENANCE = {"version": "0.1.0", "models": {"anatomy": "a" * 64}, "normalisation": "landmarks"}


def write_scan(output, name, values, **record):
    """`values` maps (region, measure) to a number. A status record is written only if `record` has fields."""
    prefix = "/".join([*(part for part in name.split("_") if part[:4] in ("sub-", "ses-")), "anat", name])
    path = output / f"{prefix}_morph.tsv"
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (f"{region}\t{measure}\t{value:.8g}\n".replace("nan", "n/a") for (region, measure), value in values.items())
    path.write_text("region\tmeasure\tvalue\n" + "".join(rows))
    if record:
        defaults = {"source": f"{prefix}_T1w.nii.gz", "state": "done", "provenance": PROVENANCE}
        defaults["outputs"] = [f"{prefix}_morph.tsv"]
        write_status(Status(**defaults | record), status_path(output, prefix))
    return path


def simulate_study(root, people, *, sites=3, visits=1, keys=KEYS, seed=0):
    """AD lowers every value by 4%, age by 0.2% a year, and each site has its own offset. Returns both folders."""
    rng = np.random.default_rng(seed)
    bids, output = root / "bids", root / "out"
    bids.mkdir(parents=True)
    table = pd.DataFrame(
        {
            "participant_id": [f"sub-{number:03}" for number in range(people)],
            "site": [f"site{number % sites}" for number in range(people)],
            "group": rng.choice(["AD", "CN"], people),
            "age": rng.uniform(55, 90, people).round(1),
            "sex": rng.choice(["F", "M"], people),
        }
    )
    table.to_csv(bids / "participants.tsv", sep="\t", index=False)
    typical = np.array([1.5e6 if key[0] == "ICV" else 5000 if key[1] == "volume" else 2.5 for key in keys])
    for row in table.itertuples():
        effect = -0.04 * (row.group == "AD") - 0.002 * (row.age - 70) + 0.05 * np.sin(row.Index % sites)
        person = 1 + effect + rng.normal(0, 0.03, len(keys))
        for visit in range(1, visits + 1):
            values = typical * (person + rng.normal(0, 0.01, len(keys)))
            quality = {"cnr": rng.normal(8, 1), "score": rng.normal(70, 1), "wm_mean": rng.normal(400, 20)}
            name = row.participant_id + (f"_ses-{visit}" if visits > 1 else "")
            write_scan(output, name, dict(zip(keys, values, strict=True)), quality=quality)
    return bids, output

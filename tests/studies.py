"""Simulated participant-level outputs, for the group level's tests and benchmark."""

import numpy as np
import pandas as pd
from nibabel.gifti import GiftiDataArray, GiftiImage

from bids_app.cli import main
from bids_app.group.analysis import analyse
from bids_app.group.collect import collect
from bids_app.group.fsaverage import load_mesh, load_parcels
from bids_app.group.lesions import collect_lesions
from bids_app.group.summary import summarise
from bids_app.io.status import Status, status_path, write_status
from bids_app.schema import labels
from bids_app.schema.lesions import WMH
from bids_app.settings import AnalysisSettings, Contrast, GroupSettings

KEYS = [("ICV", "volume"), *((region, "volume") for region in labels.REGIONS)]
KEYS += [(region, own) for region in labels.CORTICAL_REGIONS for own in ("thickness", "thickness_chord", "area")]
THICKNESS, HIPPOCAMPUS, ICV = FEW = [("Cortex", "thickness"), ("Left-Hippocampus", "volume"), ("ICV", "volume")]
PROVENANCE = {"version": "0.1.0", "models": {"anatomy": "a" * 64}, "normalisation": "landmarks"}


def group(folders, *options):
    return main([*map(str, folders), "group", *map(str, options)])


def analysis_settings(contrasts, **options):
    """Each contrast is its words on the command line, as one text."""
    return AnalysisSettings(
        None, tuple(Contrast(term, tuple(own)) for term, *own in map(str.split, contrasts)), **options
    )


def study_of(folders):
    return collect(settings := GroupSettings(*folders), wmh=collect_lesions(settings, "wmh"))


def analysis_of(folders, *contrasts, **options):
    return analyse(study_of(folders), analysis_settings(contrasts, **options), folders[1])


def summary_of(folders, *contrasts, **options):
    return summarise(study_of(folders), analysis_settings(contrasts, **options))


def prefix_of(name):
    return "/".join([*(part for part in name.split("_") if part[:4] in ("sub-", "ses-")), "anat", name])


def write_scan(output, name, values, **record):
    """`values` maps (region, measure) to a number. A status record is written only if `record` has fields."""
    prefix = prefix_of(name)
    path = output / f"{prefix}_morph.tsv"
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (f"{region}\t{measure}\t{value:.8g}\n".replace("nan", "n/a") for (region, measure), value in values.items())
    path.write_text("region\tmeasure\tvalue\n" + "".join(rows))
    if record:
        defaults = {"source": f"{prefix}_T1w.nii.gz", "state": "done", "provenance": PROVENANCE}
        defaults["outputs"] = [f"{prefix}_morph.tsv"]
        write_status(Status(**defaults | record), status_path(output, prefix))
    return path


def write_wmh(output, name, ml, **record):
    """A FLAIR scan's white-matter lesions, three quarters of them periventricular."""
    prefix = prefix_of(name)
    (path := output / f"{prefix}_{WMH.volumes}").parent.mkdir(parents=True, exist_ok=True)
    rows = [("WMH", "volume_ml", ml), ("WMH", "largest_component_ml", ml / 2), ("WMH", "components", round(3 * ml))]
    rows += [("Periventricular-WMH", "volume_ml", 0.75 * ml), ("Deep-WMH", "volume_ml", 0.25 * ml)]
    pd.DataFrame(rows, columns=["region", "measure", "value"]).to_csv(path, sep="\t", index=False)
    provenance = {"version": "0.4.0", "models": {"wmh": "b" * 64}, "options": {"FLAIR": None}}
    defaults = {"source": f"{prefix}_FLAIR.nii.gz", "state": "done", "provenance": provenance}
    write_status(Status(**defaults | record, outputs=[f"{prefix}_{WMH.volumes}"]), status_path(output, prefix, "WMH"))


def simulate_study(root, people, *, sites=3, visits=1, keys=KEYS, seed=0):
    """AD lowers every value by 4%, age by 0.2% a year, and each site has its own offset. Returns both folders.

    Visits are a year apart, and AD then loses a further 1% a year.
    """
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
    typical = np.array([1.5e6 if key[0] == "ICV" else 2.5 if "thickness" in key[1] else 5000 for key in keys])
    for row in table.itertuples():
        effect = -0.04 * (row.group == "AD") - 0.002 * (row.age - 70) + 0.05 * np.sin(row.Index % sites)
        person = 1 + effect + rng.normal(0, 0.03, len(keys))
        for visit in range(1, visits + 1):
            values = typical * (person + rng.normal(0, 0.01, len(keys)) - 0.01 * (row.group == "AD") * (visit - 1))
            quality = {"cnr": rng.normal(8, 1), "score": rng.normal(70, 1), "wm_mean": rng.normal(400, 20)}
            name = row.participant_id + (f"_ses-{visit}" if visits > 1 else "")
            write_scan(output, name, dict(zip(keys, values, strict=True)), quality=quality)
    if visits > 1:
        rows = [
            f"{name}\tses-{n}\t{2010 + n}-03-20\n" for name in table["participant_id"] for n in range(1, visits + 1)
        ]
        (bids / "sessions.tsv").write_text("participant_id\tsession_id\tacq_time\n" + "".join(rows))
    return bids, output


def write_map(output, name, measure, values):
    for side, half in zip("LR", np.float32(values).reshape(2, -1), strict=True):
        path = output / f"{prefix_of(name)}_hemi-{side}_space-fsaverage5_{measure}.shape.gii"
        GiftiImage(darrays=[GiftiDataArray(half)]).to_filename(path)


def planted_patch():
    """The vertices within 15 mm of the middle of the left precuneus, on the sphere."""
    sphere, ids = load_mesh("sphere").points, load_parcels()
    return (np.linalg.norm(sphere - sphere[ids == 1025].mean(axis=0), axis=1) < 15) & (ids > 1000) & (ids < 2000)


def simulate_maps(bids, output, measures=("thickness", "area"), seed=0):
    """Each site has its own offset, and AD thins the planted patch by 0.3 mm."""
    rng, cortex, patch = np.random.default_rng(seed), load_parcels() > 0, planted_patch()
    for row in pd.read_csv(bids / "participants.tsv", sep="\t").itertuples():
        person = 1 + 0.05 * np.sin(int(row.site[4:])) + rng.normal(0, 0.01) + rng.normal(0, 0.1, len(cortex))
        typical = {"thickness": 2.5 - 0.3 * patch * (row.group == "AD"), "area": load_mesh("white_matter").areas}
        for path in sorted(output.glob(f"{row.participant_id}/**/*_morph.tsv")):
            for measure in measures:
                values = cortex * typical[measure] * (person + rng.normal(0, 0.05, len(cortex)))
                write_map(output, path.name.removesuffix("_morph.tsv"), measure, values)

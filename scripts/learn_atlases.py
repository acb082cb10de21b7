"""Learn the shipped atlases on fsaverage5 from the training split's FreeSurfer labels.

The people who have FreeSurfer's own sphere.reg give the first template. Then everyone is registered to it, and to the
template that they make.

Usage: python scripts/learn_atlases.py T1W_DATASET OUT     (OUT has the training people's participant-level results)
"""

import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel import affines
from scipy.spatial import KDTree

from bids_app.io.images import load_volume
from bids_app.io.recon_surfaces import tkr_to_scanner
from bids_app.io.working_maps import load_maps
from bids_app.schema import legends, outputs
from bids_app.surfaces import atlas, filling, fsaverage
from bids_app.surfaces.hemisphere import NUMBERS, register_hemisphere
from bids_app.surfaces.mesh import Mesh, directions
from bids_app.surfaces.registration import Template

ROUNDS = 2


def true_parcels(recon: Path, hemi: str, mesh: Mesh, white: np.ndarray) -> dict[str, np.ndarray]:
    """In each atlas that the person has: the label of the cortex voxel nearest to a point just outside each vertex."""
    found, nearest = {}, None
    for name, stem in legends.FREESURFER_ATLASES.items():
        if (path := recon / "mri" / f"{stem}+aseg.mgz").exists():
            ids, parcels = load_volume(path), legends.builtin_legend(name).parcels
            numbers = ids.data.astype(np.int16) - legends.first_id(name, hemi)
            if nearest is None:
                voxels = np.argwhere((numbers > 0) & (numbers < NUMBERS))
                tree = KDTree(affines.apply_affine(ids.affine, voxels), balanced_tree=False)
                distance, index = tree.query(white + 0.9 * mesh.normals(white))
                nearest = tuple(voxels[index].T)
            found[name] = numbers[nearest] * np.isin(numbers[nearest], parcels) * (distance < 2)
    return found


def first_template(recons: list[Path], hemi: str) -> Template:
    votes, side = [], legends.HEMIS[hemi]
    for recon in recons:
        if (path := recon / "surf" / f"{side}.sphere.reg").exists():
            white, faces = nib.freesurfer.read_geometry(path.with_name(f"{side}.white"))
            parcels = true_parcels(recon, hemi, Mesh(faces), affines.apply_affine(tkr_to_scanner(recon), white))["DK"]
            nearest = KDTree(directions(nib.freesurfer.read_geometry(path)[0])).query(fsaverage.sphere().points)[1]
            votes.append(np.eye(NUMBERS)[parcels[nearest]])
    return Template(hemi, fsaverage.sphere().mesh.smooth(np.mean(votes, axis=0), 2))


def main(dataset: Path, output: Path) -> None:
    people = pd.read_csv(dataset / "participants.tsv", sep="\t").query("split == 'train'")["participant_id"]
    recons, learnt = [dataset / "derivatives" / "freesurfer" / name for name in people], {}
    for side, hemi in enumerate(legends.HEMIS):
        template, truth = first_template(recons, hemi), {}
        for _ in range(ROUNDS):
            folds = {}
            for recon in recons:
                maps = load_maps(output / recon.name / "anat" / f"{recon.name}_{outputs.WORKING_MAPS}")
                filled = filling.fill_hemispheres(maps.ids, maps.white, maps.cortex)[side]
                own = register_hemisphere(filled, template)
                folds[recon], white = own.folds, affines.apply_affine(maps.affine, own.white + filled.corner)
                truth[recon] = truth.get(recon) or true_parcels(recon, hemi, own.folds.sphere.mesh, white)
            for name in legends.FREESURFER_ATLASES:
                examples = [(folds[recon], own[name]) for recon, own in truth.items() if name in own]
                learnt[name, hemi] = atlas.learn_atlas(examples, max(legends.builtin_legend(name).parcels) + 1)
            template = Template(hemi, learnt["DK", hemi][0])
    atlas.save_atlases(learnt, atlas.SHIPPED)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

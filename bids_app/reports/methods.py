"""Text for a paper's methods. It says only what ran, and its references are those that it cites."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bids_app.io.results import Results
from bids_app.networks.cards import find_cards, read_card
from bids_app.reports.names import counted, listed
from bids_app.reports.references import Reference, cited_in
from bids_app.schema import glossary
from bids_app.schema.lesions import PERIVENTRICULAR_MM, WMH
from bids_app.settings import Lesion


@dataclass(frozen=True)
class Methods:
    paragraphs: Sequence[str]

    @property
    def references(self) -> list[Reference]:
        return cited_in(" ".join(self.paragraphs))

    @property
    def text(self) -> str:
        return "\n\n".join([*self.paragraphs, "References", *map(str, self.references)]) + "\n"

    @property
    def bibtex(self) -> str:
        return "\n".join(reference.bibtex for reference in self.references)


def paragraph(*sentences: object) -> str:
    """Of those that are text."""
    return " ".join(sentence for sentence in sentences if sentence and isinstance(sentence, str))


def t1w_methods(provenance: Mapping[str, Any], values: pd.DataFrame, meshed: int, corrected: Sequence[str]) -> str:
    """`values` has a row a scan and (region, measure) columns. `corrected` has the kind of each corrected mask."""
    known, total = values.notna(), len(values)
    sized = [key == ("ICV", "volume") for key in values.columns]
    icv, others = int(known.loc[:, sized].any(axis=1).sum()), known.loc[:, [not own for own in sized]]
    volume, thickness, chord = (
        int(others.loc[:, [key[1] == measure for key in others.columns]].any(axis=1).sum())
        for measure in ("volume", "thickness", "thickness_chord")
    )
    return paragraph(
        _processed("T1-weighted", provenance, total),
        _brain_mask(corrected, total),
        icv and f"The intracranial volume was estimated by a 3D U-Net{_some(icv, total)}.",
        "The bias field was removed with N4 (Tustison et al. 2010), and the brain was registered affinely to the "
        "ICBM152 2009a symmetric template (Fonov et al. 2011).",
        "A first segmentation found the tissues (after Park et al. 2023), and "
        f"{glossary.NORMALISATION[provenance['normalisation']]}.",
        "Neural networks then labelled the structures as FreeSurfer does (Fischl 2012), and divided the cortex into "
        "the Desikan-Killiany parcels (Desikan et al. 2006).",
        volume and f"Regional volumes were measured as sums of probabilities{_some(volume, total)}.",
        thickness
        and "Cortical thickness was measured along the normals of the white surface, with sub-voxel precision, and "
        f"averaged over each region{_some(thickness, total)}.",
        chord and "Chord thickness is the trimmed mean of the shortest chords through the cortex (Park et al. 2023).",
        meshed
        and "White and pial meshes were built and registered to fsaverage by their folds (after Fischl et al. 1999)"
        f"{_some(meshed, total)}. An atlas on that sphere revised the parcels, and area is that of the white surface.",
        _checksums(provenance),
    )


def comparison_methods(compared: int, total: int) -> str:
    return f"The results were compared with those of FreeSurfer (Fischl 2012){_some(compared, total)}."


def lesion_methods(
    kind: Lesion, provenance: Mapping[str, Any], scans: Sequence[Results], corrected: Sequence[str]
) -> str:
    total, replaced = len(scans), corrected.count("lesion")
    return paragraph(
        _processed("FLAIR", provenance, total),
        _brain_mask(corrected, total),
        "The bias field was removed with N4 (Tustison et al. 2010).",
        _glioma(provenance) if kind == "glioma" else _wmh(provenance, scans),
        replaced and f"A corrected lesion mask replaced the network's{_some(replaced, total)}.",
        _checksums(provenance),
    )


def _glioma(provenance: Mapping[str, Any]) -> str:
    scale = "by the mode of the brain and the median distance from it"
    if provenance["normalisation"] == "nyul":
        scale = "with the training set's landmarks (Nyúl et al. 2000)"
    network = "a 3D U-Net at 2 mm, which also saw the opposite hemisphere"
    if provenance["recipe"] == "paper":
        network = "a 2D convolutional autoencoder"
    return (
        f"Intensities were standardised {scale}. The probability of whole tumour came from {network}. "
        "It was thresholded at 0.5, and small components were removed (after Korfiatis et al. 2016)."
    )


def _wmh(provenance: Mapping[str, Any], scans: Sequence[Results]) -> str:
    codes = Counter(flag.code for own in scans for flag in own.status.flags)
    total, lobes = len(scans), sum(bool(own.file(WMH.regions)) for own in scans)
    divided, excluded = total - codes["no_ventricles"], codes["tumour_excluded"]
    return paragraph(
        "White-matter hyperintensities were segmented at 1 mm by a 3D U-Net, after a first pass had measured the "
        "intensity of normal-appearing white matter.",
        provenance["models"]["wmh"] == read_card(find_cards()["wmh"])["sha256"]
        and "It was trained on FLAIR synthesised from label maps (after Billot et al. 2023), on lesions grafted "
        "onto the tumour-free tissue of BraTS scans (Menze et al. 2015), and on five scans of multiple sclerosis "
        "(Lesjak et al. 2018; Bashiri Bawil et al., arXiv:2506.07123). It has been tested on multiple sclerosis "
        "and on simulated vascular lesions only.",
        divided
        and f"Lesion within {PERIVENTRICULAR_MM} mm of the lateral ventricles was counted as periventricular "
        f"(DeCarli et al. 2005){_some(divided, total)}.",
        lobes
        and "Each voxel was assigned to the lobe of the nearest cortex, after rigid registration to the T1-weighted "
        f"scan{_some(lobes, total)}.",
        excluded and f"A tumour and the brightness around it were not counted{_some(excluded, total)}.",
    )


def rater_methods(scores: pd.DataFrame, *, tested: bool = False) -> str:
    """`scores` has a row for each scan and rater."""
    empty = (scores[["reference_ml", "volume_ml"]] == 0).sum(axis=1)
    missed = scores["hd95"][(empty == 1).to_numpy()]
    consensus = scores["reference"] == "STAPLE"
    references = ["the raters' STAPLE consensus (Warfield et al. 2004)"] * bool(consensus.any())
    references += ["the mask of the scan's one rater"] * bool((~consensus).any())
    return paragraph(
        f"The network's masks were scored against {' or '.join(references)}, by Dice, Jaccard, true and false positive "
        "fractions, volume error and the 95th percentile Hausdorff distance (HD95).",
        "lesion_f1" in scores and "Detection was scored by lesion-wise F1 (Kuijf et al. 2019).",
        len(missed) and f"Where one mask was empty, Dice was 0 and HD95 {missed.max():g} mm.",
        (empty == 2).any() and "Two empty masks had a Dice of 1.",
        tested and "Scores were compared by Wilcoxon's signed-rank test, without correction.",
    )


def _processed(contrast: str, provenance: Mapping[str, Any], total: int) -> str:
    scans = f"The {contrast} scan was" if total == 1 else f"The {counted(total, f'{contrast} scan')} were"
    return f"{scans} processed with bids_app {provenance['version']}, built on Nipype (Gorgolewski et al. 2011)."


def _brain_mask(corrected: Sequence[str], total: int) -> str:
    if (replaced := corrected.count("brain")) == total:
        return "The brain was extracted with a corrected mask."
    instead = f", and a corrected mask replaced its result{_some(replaced, total)}" * bool(replaced)
    return f"A 3D U-Net extracted the brain{instead}."


def _checksums(provenance: Mapping[str, Any]) -> str:
    models = [f"{checksum[:12]} ({task})" for task, checksum in provenance["models"].items()]
    return f"The models' SHA-256 checksums begin {listed(models)}."


def _some(count: int, total: int) -> str:
    return "" if count == total else f" in {count:,} of the {total:,} scans"

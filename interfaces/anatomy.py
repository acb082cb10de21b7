"""The steps that measure a T1w scan. Except for `scan` and `field`, volumes share the brain's 1 mm grid."""

import numpy as np
import pandas as pd

from bids_app.anatomy import aparcaseg, coverage, morphometry, preindicator, screening, segmentation
from bids_app.anatomy.chords import shortest_chords
from bids_app.anatomy.parcellation import parcellate
from bids_app.anatomy.preindicator import Intensities
from bids_app.anatomy.thickness import measure_thickness
from bids_app.image import bias, registration
from bids_app.interfaces.preprocessing import ModelInput
from bids_app.interfaces.step import Findings, Step
from bids_app.schema import labels
from bids_app.settings import Normalisation
from bids_app.volume import Volume


class CorrectBias(Step):
    gives = ("field", "brain", "white_level")

    @staticmethod
    def compute(scan: Volume, mask: Volume) -> tuple[Volume, Volume, float]:
        field = bias.fit_bias(scan, mask)
        head, level = preindicator.rescale(bias.remove_bias(scan, field), mask)
        return field, head.like(head.data * mask.data), level


class Register(Step):
    gives = ("to_template", "template_overlap")

    @staticmethod
    def compute(brain: Volume, mask: Volume) -> tuple[np.ndarray, float]:
        template = registration.load_template()
        to_template = registration.register(brain, template)
        overlap = screening.template_overlap(mask, to_template, template)
        screening.require_bright_white_matter(brain, to_template, template)
        return to_template, overlap


class Normalise(Step):
    gives = ("normalised", "intensities")

    @staticmethod
    def compute(
        brain: Volume, mask: Volume, to_template: np.ndarray, model: ModelInput, normalisation: Normalisation
    ) -> tuple[Volume, Intensities]:
        loaded = model.load()
        network, target = loaded.network, Intensities(**loaded.card["statistics"])
        classes = segmentation.first_pass(brain, mask.data, to_template, network)
        measured = preindicator.measure(brain, classes)
        preindicator.require_t1w(classes, measured)
        image = segmentation.normalise_for(network.architecture, brain, classes, measured, target, normalisation)
        return image, measured


class Segment(Step):
    gives = ("probabilities",)

    @staticmethod
    def compute(normalised: Volume, mask: Volume, to_template: np.ndarray, model: ModelInput) -> np.ndarray:
        logits = segmentation.segment(normalised, mask.data, to_template, model.load().network)
        return segmentation.to_probabilities(logits).numpy()


class Parcellate(Step):
    gives = ("parcels", "ids", "volumes")

    @staticmethod
    def compute(
        probabilities: np.ndarray, mask: Volume, to_template: np.ndarray, model: ModelInput
    ) -> tuple[Volume, Volume, np.ndarray]:
        classes = mask.like(segmentation.winning_classes(probabilities, mask.data))
        parcels = np.zeros(mask.data.shape, np.int16)
        parcels[mask.data] = parcellate(classes, to_template, mask.data, model.load().network)
        return mask.like(parcels), *aparcaseg.label_and_measure(probabilities, parcels[mask.data], mask, to_template)


class MeasureThickness(Step):
    gives = ("thickness", "thickness_rows", "white_area")

    @staticmethod
    def compute(
        probabilities: np.ndarray, mask: Volume, parcels: Volume, ids: Volume
    ) -> tuple[Volume, pd.DataFrame, float]:
        surface, thickness = measure_thickness(*segmentation.white_and_cortex(probabilities, mask))
        cortex = ids.like(labels.to_classes(ids.data) == labels.CORTEX)
        rows = morphometry.thickness_rows(surface, parcels.data, shortest_chords(cortex).data, ids.data)
        return thickness.like(thickness.data * cortex.data), rows, float(surface.area.sum())


class Tabulate(Step):
    gives = ("table", "findings")

    @staticmethod
    def compute(
        scan: Volume, ids: Volume, volumes: np.ndarray, icv: float, thickness_rows: pd.DataFrame
    ) -> tuple[pd.DataFrame, Findings]:
        table = pd.concat([morphometry.volume_rows(volumes, icv), thickness_rows], ignore_index=True)
        stripped = bool(np.isnan(icv))
        table, reasons = coverage.withhold(table, scan, ids, stripped=stripped)
        return table, Findings(flags=reasons, notes=["The scan came without its skull, so ICV is n/a."] * stripped)

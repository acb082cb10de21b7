"""T1w patches painted from label maps, with new intensities and textures each time."""

import numpy as np
import torch

from bids_app.schema import labels
from bids_app.training import augment
from bids_app.training.augment import Rng
from bids_app.training.scene import Scene

# Usual T1w intensity on a scale from cortex (0) to white matter (1). The nuclei fade into the white matter.
NUCLEI = {"Thalamus": 0.6, "Putamen": 0.58, "Pallidum": 0.9, "VentralDC": 0.8, "Brain-Stem": 0.8}
OTHERS = {
    "Cerebral-Cortex": 0.03,
    "Cerebellum-Cortex": 0.15,
    "Cerebellum-White-Matter": 0.95,
    "Caudate": 0.25,
    "Accumbens-area": 0.15,
    "WM-hypointensities": 0.15,
    "choroid-plexus": -0.6,
    "Optic-Chiasm": 0.4,
}
FLUIDS = ("Lateral-Ventricle", "Inf-Lat-Vent", "3rd-Ventricle", "4th-Ventricle")


def paint(rng: Rng, scene: Scene) -> None:
    """The scene's image holds only what surrounds the brain; this paints the brain into it."""
    shape, contrast = scene.image.shape, 1 - scene.cortex

    def darkness(whiteness: dict[str, float], spread: float) -> torch.Tensor:
        levels = np.zeros(len(labels.STRUCTURES), np.float32)
        levels[[labels.CLASS[name] for name in whiteness]] = 1 - rng.normal(list(whiteness.values()), spread)
        return contrast * torch.tensordot(torch.from_numpy(levels), scene.fractions, 1)

    outside, fluid = scene.share("Unknown"), scene.share(*FLUIDS)
    hippocampus, amygdala = scene.share("Hippocampus"), scene.share("Amygdala")
    dark = darkness(OTHERS, 0.07) + darkness({"Hippocampus": 0.05, "Amygdala": 0.08}, 0.09)
    dark += augment.blurred(darkness(NUCLEI, 0.08), rng.uniform(0.3, 1.3)) * (1 - outside - fluid)
    dark += rng.uniform(0, 0.25) * contrast * torch.exp(scene.distance.clamp(max=0) / 1.5) * (scene.distance < 0)
    dark += rng.uniform(0, 0.2) * scene.pial_area * scene.share("Cerebral-Cortex")  # CSF that the labels miss
    alveus = augment.blurred(hippocampus, 0.6) * augment.blurred(amygdala + scene.share("Inf-Lat-Vent"), 0.6)
    grain = 0.02 + 0.05 * hippocampus + 0.08 * scene.share("Cerebellum-Cortex", "choroid-plexus") + 0.04 * outside
    slow, fine = (augment.smooth_noise(rng, shape, int(rng.integers(*knots)))[0] for knots in ((5, 12), (18, 32)))
    image = 1 - dark - outside * (1 - scene.image) - fluid * (1 - scene.csf * rng.uniform(0.9, 1.4))
    image += rng.uniform(0, 0.6) * alveus + rng.uniform(0, 0.04) * slow + rng.uniform(0.3, 1.5) * grain * fine
    scene.image = augment.blurred(image, rng.uniform(0.25, 0.6)) + 0.012 * augment.white_noise(rng, shape)

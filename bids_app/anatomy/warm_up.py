"""Loading the compiled loops and the template ahead of the scans, by measuring a small ball."""

from functools import cache

import numpy as np
import torch

from bids_app.anatomy.chords import shortest_chords
from bids_app.anatomy.damage import template_depth
from bids_app.anatomy.probabilities import CLASSES, most_probable, softmax
from bids_app.anatomy.thickness import measure_thickness
from bids_app.anatomy.upright import IS_DEEP, replace_deep
from bids_app.image.sampling import sample
from bids_app.volume import Volume


@cache
def warm_up() -> None:
    radius = np.linalg.norm(np.indices((12,) * 3, np.float32) - 5.5, axis=0)
    ball, logits, points = (
        Volume(radius < 5, np.eye(4)),
        np.zeros((*radius.shape, CLASSES), np.float32),
        np.ones((2, 3)),
    )
    replace_deep(logits[ball.data], logits, points, IS_DEEP)
    most_probable(softmax(logits[ball.data]))
    measure_thickness(ball.like((4 - radius).clip(0, 1)), ball.like((radius - 3).clip(0, 1)))
    shortest_chords(ball)
    sample(torch.from_numpy(radius[None]), torch.from_numpy(points))
    template_depth()

"""Each structure's probability in the voxels of a mask: a sparse (voxels, structures) array, since most have one."""

import numpy as np
from scipy import sparse

from bids_app.errors import BidsAppError
from bids_app.image.jit import jit
from bids_app.image.morphology import eroded, grown, largest_component
from bids_app.schema import labels
from bids_app.volume import Volume

CLASSES = len(labels.STRUCTURES)
NEGLIGIBLE = 0.01
NO_CHANCE = -9.0  # a logit this far below the greatest adds nothing to the softmax's sum
ATTACHED_MM = 4  # from the brain's solid core


def softmax(logits: np.ndarray) -> sparse.csr_array:
    """Without its tails: over a whole brain they would add up to a small structure's volume."""
    if not np.isfinite(logits.sum()):
        raise BidsAppError(
            "the anatomy network's answer is not a number. If the model is your own, its training diverged"
        )
    return sparse.csr_array(_softmax(logits, CLASSES), (len(logits), CLASSES))


def attached(probabilities: sparse.csr_array, mask: np.ndarray) -> sparse.csr_array:
    """In place: without tissue that is apart from the brain, such as marrow or fat."""
    tissue = np.zeros_like(mask)
    tissue[mask] = total(probabilities, [labels.OUTSIDE]) < 0.5
    apart = ~grown(largest_component(eroded(tissue)), ATTACHED_MM)[mask]
    probabilities.indices[np.repeat(apart, np.diff(probabilities.indptr))] = labels.OUTSIDE
    probabilities.sum_duplicates()
    return probabilities


def total(probabilities: sparse.csr_array, classes: list[int]) -> np.ndarray:
    """The probability of any of these classes."""
    return probabilities @ np.isin(np.arange(CLASSES), classes).astype(np.float32)


def probability_map(probabilities: sparse.csr_array, mask: Volume, classes: list[int]) -> Volume:
    return mask.holding(total(probabilities, classes))


def white_and_cortex(probabilities: sparse.csr_array, mask: Volume) -> tuple[Volume, Volume]:
    white, cortex = (probability_map(probabilities, mask, own) for own in (labels.CEREBRAL_WHITE, [labels.CORTEX]))
    return white, cortex


def most_probable(probabilities: sparse.csr_array) -> np.ndarray:
    """Each voxel's class. SciPy's argmax loops over the rows in Python."""
    return _row_argmax(probabilities.data, probabilities.indices, probabilities.indptr)


@jit
def _softmax(logits: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A CSR array's values, columns and starts of rows."""
    values, classes = np.empty(len(logits) * columns, np.float32), np.empty(len(logits) * columns, np.int32)
    starts, end = np.zeros(len(logits) + 1, np.int32), 0
    for row in range(len(logits)):
        greatest, first, last = logits[row, 0], end, end
        for column in range(columns):
            greatest = max(greatest, logits[row, column])
        for column in range(columns):
            values[last], classes[last] = logits[row, column] - greatest, column
            last += logits[row, column] - greatest > NO_CHANCE
        whole = kept = 0.0
        for index in range(first, last):
            values[index] = np.exp(values[index]) if values[index] else 1
            whole += values[index]
        for index in range(first, last):
            if values[index] > NEGLIGIBLE * whole:
                values[end], classes[end], kept = values[index], classes[index], kept + values[index]
                end += 1
        for index in range(first, end):
            values[index] /= kept
        starts[row + 1] = end
    return values[:end].copy(), classes[:end].copy(), starts


@jit
def _row_argmax(values: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> np.ndarray:
    winners = np.zeros(len(starts) - 1, np.uint8)
    for row in range(len(winners)):
        best = 0.0
        for index in range(starts[row], starts[row + 1]):
            if values[index] > best:
                best, winners[row] = values[index], columns[index]
    return winners

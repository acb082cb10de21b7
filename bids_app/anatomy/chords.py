"""Cortical thickness as Park et al. measure it: the shortest chord through each cortex voxel.

The paper does not list its 173 directions, so these are spread evenly over a hemisphere.
"""

import numpy as np

from bids_app.image.jit import ONE, inlined, jit
from bids_app.volume import Volume

DIRECTIONS = 173
MAX_CHORD_MM = 6.0
STEP_MM = 0.5


def shortest_chords(cortex: Volume) -> Volume:
    """Millimetres in each voxel of a cortex mask, and 0 elsewhere."""
    steps = np.arange(round(MAX_CHORD_MM / STEP_MM))
    voxels = np.rint(directions()[:, None] * STEP_MM * steps[:, None] / cortex.grid.spacing).astype(np.int64)
    voxels = np.random.default_rng(0).permutation(
        voxels
    )  # a short chord is then met early, and ends the longer searches
    padded = np.ascontiguousarray(np.pad(cortex.data, np.abs(voxels).max() + 2))
    bits = np.packbits(np.append(padded, np.zeros(-padded.size % 64, bool)), bitorder="little").view("<u8")
    return cortex.holding(np.float32(STEP_MM) * _fewest_samples(bits, voxels @ np.array(padded.strides), padded.sum()))


def trimmed_mean(chords: np.ndarray) -> float:
    """The paper's regional value: the mean without the lowest and the highest tenth."""
    tenth = len(chords) // 10
    return float(np.sort(chords)[tenth : len(chords) - tenth].mean()) if len(chords) else float("nan")


def directions() -> np.ndarray:
    """Unit vectors on a Fibonacci spiral."""
    index = np.arange(DIRECTIONS)
    height, angle = (index + 0.5) / DIRECTIONS, index * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=1)


@jit
def _fewest_samples(bits: np.ndarray, offsets: np.ndarray, count: int) -> np.ndarray:
    """For each of the `count` set bits, 64 at a time. `longer[n]` has those whose chords all exceed n samples."""
    fewest, done, most = np.zeros(count, np.uint8), 0, offsets.shape[1]
    forward, backward, longer = np.empty(most, np.uint64), np.empty(most, np.uint64), np.empty(most, np.uint64)
    for word in np.flatnonzero(bits):
        longer[:], reach = bits[word], np.uintp(most)
        forward[0] = backward[0] = bits[word]
        for direction in range(len(offsets)):
            for n in range(ONE, reach):
                forward[n] = forward[n - ONE] & _word_at(bits, 64 * word + offsets[direction, n])
                backward[n] = backward[n - ONE] & _word_at(bits, 64 * word - offsets[direction, n])
                spanned = forward[n]
                for ahead in range(n):
                    spanned |= forward[ahead] & backward[n - ahead]
                longer[n] &= spanned
            while not longer[reach - ONE]:
                reach -= ONE
        for bit in range(64):
            if bits[word] >> np.uint64(bit) & ONE:
                for n in range(reach):
                    fewest[done] += longer[n] >> np.uint64(bit) & ONE
                done += 1
    return fewest


@inlined
def _word_at(bits: np.ndarray, first: int) -> np.uint64:
    """The 64 bits from the `first` on."""
    index, shift = np.uint64(first >> 6), np.uint64(first & 63)
    return bits[index] >> shift | bits[index + ONE] << ONE << np.uint64(63) - shift

"""What every network has in common."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import nn

from bids_app.settings import Recipe


@dataclass(frozen=True)
class Architecture:
    inputs: int
    outputs: int
    widths: Sequence[int]
    depths: Sequence[int]  # encoder convolutions at each resolution
    recipe: Recipe = "default"
    coarsening: int = 1  # the network's voxels are this many times larger than those it is given
    dimensions: int = 3  # with 2 it sees one axial slice at a time
    hidden: int = 0  # the width of a hidden layer in the head, if it has one


class Network(nn.Module):
    """`forward` turns (batch, inputs, x, y, z) of any size into (batch, x, y, z, features).

    The `head` turns the features of the voxels that matter into outputs.
    """

    architecture: Architecture
    head: nn.Module

"""What every network has in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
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

    def features_in(self, image: torch.Tensor, where: np.ndarray) -> Iterator[torch.Tensor]:
        """For a batch of one, the features of a mask's voxels: (voxels, features), in pieces of whole planes."""
        yield rows_of(self(image)[0], where)


def rows_of(features: torch.Tensor, where: np.ndarray) -> torch.Tensor:
    return features.flatten(0, 2).index_select(0, torch.from_numpy(np.flatnonzero(where)).to(features.device))

"""How wrong the anatomy network is on a batch."""

import torch
from torch.nn import functional

from bids_app.anatomy.segmentation import CLASSES, USUAL_THICKNESS_MM
from bids_app.schema import labels
from bids_app.training.patches import Patch

DICE_SMOOTHING = 60.0  # voxels
BAND_MM = 1.4  # on each side of the white surface
WATCHED = [labels.CORTEX, labels.WHITE, labels.CLASS["Hippocampus"], labels.CLASS["Amygdala"]]


def soft_dice(p: torch.Tensor, target: torch.Tensor, smoothing: float = DICE_SMOOTHING) -> torch.Tensor:
    """For each column of two (voxels, structures) arrays."""
    return (2 * (p * target).sum(0) + smoothing) / ((p * p + target * target).sum(0) + smoothing)


def anatomy_loss(outputs: torch.Tensor, patches: list[Patch], *, paired: bool) -> torch.Tensor:
    """`outputs` has a row for each scored voxel.

    Between two views of one place the labels' own errors cancel. So a loss on the difference of the views' errors
    teaches both to ignore the scanner and to follow atrophy in full. The hippocampus and amygdala also answer for
    their whole volumes, which a loss by voxel lets drift towards the usual size.
    """
    target = torch.cat([patch.fractions for patch in patches]).to(outputs.device)
    member = torch.block_diag(*(torch.ones(1, len(patch.fractions)) for patch in patches)).to(outputs.device)
    log_p = outputs[:, :CLASSES].log_softmax(dim=1)
    p, present = log_p.exp(), (target.sum(0) > 0).float()
    loss = 1.5 * ((1 - soft_dice(p, target)) * present).sum() / (present.sum() + 1)
    loss = loss - (target * log_p).sum() / max(len(target), 1)
    if paired:
        found, true = member @ p[:, WATCHED], member @ target[:, WATCHED]
        errors = (found - true) / (true + 700)
        loss = loss + 0.5 * _robust(errors[0] - errors[1], 0.05).sum() + 0.15 * _robust(errors[:, 2:], 0.05).sum()
    if outputs.shape[1] > CLASSES:
        boundaries = torch.cat([patch.boundaries for patch in patches]).to(outputs.device)
        near = ((boundaries[:, 0].abs() < BAND_MM) & (boundaries[:, 2] > 0.05)).nonzero()[:, 0]
        loss = loss + _boundary_loss(outputs[near, CLASSES:], boundaries[near], member[:, near], paired)
    return loss


def _boundary_loss(outputs: torch.Tensor, targets: torch.Tensor, member: torch.Tensor, paired: bool) -> torch.Tensor:
    """Each voxel's errors and, between two views, the change in their means."""
    distance, thickness = outputs.T
    errors = torch.stack([distance - targets[:, 0], thickness + USUAL_THICKNESS_MM - targets[:, 1]], dim=1)
    weight = targets[:, 2]
    voxels = 0.35 * _robust(errors[:, 0], 0.2) + 0.6 * _robust(errors[:, 1], 0.3)
    means = (member * weight) @ errors / (member @ weight + 300)[:, None]
    loss = (voxels * weight).sum() / (weight.sum() + 300)
    return loss + 0.3 * _robust(means[0] - means[1], 0.1).sum() if paired else loss


def _robust(errors: torch.Tensor, beta: float) -> torch.Tensor:
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=beta)

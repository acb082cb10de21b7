"""How wrong the anatomy network is on a batch."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from bids_app.anatomy.segmentation import CLASSES, USUAL_THICKNESS_MM
from bids_app.schema import labels
from bids_app.training.patches import Patch

DICE_SMOOTHING = 60.0  # voxels
BAND_MM = 1.4  # on each side of the white surface
PART = 3072  # voxels, whose classes fit in the cache
WATCHED = [labels.CORTEX, labels.WHITE, labels.CLASS["Hippocampus"], labels.CLASS["Amygdala"]]


def soft_dice(p: torch.Tensor, target: torch.Tensor, smoothing: float = DICE_SMOOTHING) -> torch.Tensor:
    """For each column of two (voxels, structures) arrays."""
    return _dice((p * target).sum(0), (p * p + target * target).sum(0), smoothing)


def _dice(overlap: torch.Tensor, squares: torch.Tensor, smoothing: float) -> torch.Tensor:
    return (2 * overlap + smoothing) / (squares + smoothing)


def anatomy_loss(head: nn.Module, features: list[torch.Tensor], patches: list[Patch], *, paired: bool) -> torch.Tensor:
    """`features` are those of each patch's scored voxels.

    Between two views of one place the labels' own errors cancel. So a loss on the difference of the views' errors
    teaches both to ignore the scanner and to follow atrophy in full. The hippocampus and amygdala also answer for
    their whole volumes, which a loss by voxel lets drift towards the usual size.
    """
    targets = [patch.fractions.to(features[0].device) for patch in patches]
    by_patch, answers = zip(*(_summed(head, *own) for own in zip(features, targets, strict=True)), strict=True)
    sums = torch.stack(by_patch)
    entropy, overlap, squares, _ = sums.sum(0)
    found, true = sums[:, 3], torch.stack([target.sum(1) for target in targets])
    squares = squares + sum(torch.linalg.vector_norm(target, dim=1) ** 2 for target in targets)
    present = (true.sum(0) > 0).float()
    loss = 1.5 * ((1 - _dice(overlap, squares, DICE_SMOOTHING)) * present).sum() / (present.sum() + 1)
    loss = loss + entropy.sum() / max(sum(map(len, features)), 1)
    if paired:
        errors = ((found - true) / (true + 700))[:, WATCHED]
        loss = loss + 0.5 * _robust(errors[0] - errors[1], 0.05).sum() + 0.15 * _robust(errors[:, 2:], 0.05).sum()
    if answers[0].shape[1]:
        member = torch.block_diag(*(torch.ones(1, len(own)) for own in features)).to(loss.device)
        boundaries = torch.cat([patch.boundaries for patch in patches], dim=1).to(loss.device)
        near = ((boundaries[0].abs() < BAND_MM) & (boundaries[2] > 0.05)).nonzero()[:, 0]
        loss = loss + _boundary_loss(torch.cat(answers)[near], boundaries[:, near].T, member[:, near], paired)
    return loss


def _summed(head: nn.Module, features: torch.Tensor, target: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`ClassSums` over a patch, a part at a time."""
    parts = zip(features.split(PART), target.split(PART, dim=1), strict=True)
    sums, answers = zip(*(ClassSums.apply(head(own.float()), t) for own, t in parts), strict=True)
    return torch.stack(sums).sum(0), torch.cat(answers)


class ClassSums(torch.autograd.Function):
    """From (voxels, outputs) and a (structures, voxels) target t: the (4, structures) sums of -t log p, p t, p² and p,
    and the boundary outputs. Written out, the gradient takes a third of the passes that autograd would make.
    """

    @staticmethod
    def forward(context: Any, outputs: torch.Tensor, t: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        log_p = outputs[:, :CLASSES].T.contiguous().log_softmax(dim=0)
        context.save_for_backward(p := log_p.exp(), t)
        return torch.stack([-log_p.mul_(t).sum(1), (p * t).sum(1), (p * p).sum(1), p.sum(1)]), outputs[
            :, CLASSES:
        ].clone()

    @staticmethod
    def backward(context: Any, slopes: torch.Tensor, others: torch.Tensor) -> tuple[torch.Tensor, None]:
        (p, t), (entropy, overlap, square, volume) = context.saved_tensors, slopes[..., None]
        by_log_p = (overlap * t).addcmul_(2 * square, p).add_(volume).mul_(p).addcmul_(-entropy, t)
        return torch.cat([by_log_p.addcmul_(p, -by_log_p.sum(0)), others.T]).T, None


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

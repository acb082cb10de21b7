"""Muon (Jordan et al. 2024): momentum, orthogonalised for each convolution; Adam for the other parameters.

Torch's own Muon takes only matrices and computes in bfloat16, which many CPUs emulate slowly.
"""

import torch
from torch import nn

MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.99
WEIGHT_DECAY = 0.03
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon:
    """Its whole state is a flat dictionary of tensors, so a checkpoint needs no pickle."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = dict(network.named_parameters())
        self.state = {
            f"{moment}.{name}": torch.zeros_like(parameter)
            for name, parameter in self.parameters.items()
            for moment in ("mean", "square")
        }

    @torch.no_grad()
    def step(self, rate: float, count: int) -> None:
        """Apply and clear the gradients; `count` is the step's number, from 1."""
        for name, parameter in self.parameters.items():
            gradient, parameter.grad = parameter.grad, None
            assert gradient is not None
            mean = self.state[f"mean.{name}"].lerp_(gradient, 1 - MOMENTUM)
            if parameter.ndim >= 4 and name != "stem.weight":
                update = orthogonalised(gradient.lerp(mean, MOMENTUM).flatten(1)).reshape(parameter.shape)
                parameter.mul_(1 - rate * WEIGHT_DECAY).sub_(update, alpha=rate)
            else:
                square = self.state[f"square.{name}"].lerp_(gradient.square(), 1 - SQUARE_MOMENTUM)
                scale = (square / (1 - SQUARE_MOMENTUM**count)).sqrt_().add_(1e-8)
                parameter.addcdiv_(mean, scale, value=-0.3 * rate)


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """The Newton-Schulz steps, taken on the small Gram matrix. Double precision makes up for its squared condition."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = (matrix @ matrix.T).double()
    product = identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    for _ in range(5):
        factor = torch.addmm(a * identity + b * gram, gram, gram, alpha=c)
        product, gram = factor @ product, factor @ gram @ factor
    return product.float() @ matrix

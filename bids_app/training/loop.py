"""The training loop: time-budgeted, seeded by step, and resumable."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.torch
import torch
from tqdm import tqdm

from bids_app.io.atomic import atomic
from bids_app.networks.architecture import Architecture, Network
from bids_app.training.muon import Muon

WARM_UP_STEPS = 40
DECAY_FRACTION = 0.7  # of the run, over which the rate falls linearly to zero
CHECKPOINT_SECONDS = 60
VALIDATIONS = 8


class TrainingTask(Protocol):
    """What one network learns from."""

    architecture: Architecture
    statistics: dict[str, float]

    def loss(self, network: Network, rng: np.random.Generator, mature: bool) -> torch.Tensor:
        """The loss on a fresh random batch. A network is `mature` if fine-tuned, or in the second half of its run."""

    def validate(self, network: Network) -> dict[str, float]:
        """Accuracy on the held-out scans, as whole volumes."""


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` if given, and otherwise after `minutes`."""

    minutes: float
    steps: int | None
    learning_rate: float
    seed: int
    fine_tuning: bool = False  # then the starting weights are validated too, as step 0


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)

    def fraction(self, schedule: Schedule) -> float:
        return min(self.step / schedule.steps if schedule.steps else self.seconds / (60 * schedule.minutes), 1)


def fit(
    network: Network, task: TrainingTask, schedule: Schedule, checkpoint: Path, publish: Callable[[Progress], None]
) -> None:
    """Train in place, from the checkpoint if there is one. `publish` is called after each validation."""
    optimiser = Muon(network)
    state = network.state_dict() | optimiser.state
    progress = _restore(state, checkpoint) if checkpoint.exists() else Progress()
    if schedule.fine_tuning and not progress.history:
        progress.history.append({"step": 0} | task.validate(network.eval()))
        publish(progress)
    losses, saved_at = [], progress.seconds
    with tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}", mininterval=2) as bar:
        while (done := progress.fraction(schedule)) < 1:
            started = time.monotonic()
            progress.step += 1
            rate = schedule.learning_rate * min(progress.step / WARM_UP_STEPS, 1, (1 - done) / DECAY_FRACTION)
            rng = np.random.default_rng([schedule.seed, progress.step])
            loss = task.loss(network.train(), rng, schedule.fine_tuning or done > 0.5)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, error_if_nonfinite=True)
            optimiser.step(rate, progress.step)
            losses.append(loss.item())
            progress.seconds += time.monotonic() - started
            validating = int(progress.fraction(schedule) * VALIDATIONS) > int(done * VALIDATIONS)
            if validating:
                row = {"step": progress.step, "loss": float(np.mean(losses))} | task.validate(network.eval())
                progress.history.append(row)
                publish(progress)
                losses.clear()
            if validating or progress.seconds - saved_at > CHECKPOINT_SECONDS:
                _save(state, progress, checkpoint)
                saved_at = progress.seconds
            bar.set_postfix(step=str(progress.step), loss=np.mean(losses[-100:] or [loss.item()]), refresh=False)
            bar.update(100 * progress.fraction(schedule) - bar.n)


def _save(state: dict[str, torch.Tensor], progress: Progress, checkpoint: Path) -> None:
    tensors = {name: value.cpu().contiguous() for name, value in state.items()}
    with atomic(checkpoint) as partial:
        safetensors.torch.save_file(tensors, partial, {"progress": json.dumps(asdict(progress))})


def _restore(state: dict[str, torch.Tensor], checkpoint: Path) -> Progress:
    with safetensors.safe_open(checkpoint, "pt") as stored:
        for name, value in state.items():
            value.copy_(stored.get_tensor(name))
        return Progress(**json.loads(stored.metadata()["progress"]))

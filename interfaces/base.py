"""What every interface shares: its traits' kinds, its folder, its threads, and how it reports a failure."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, get_args

import scipy.linalg  # noqa: F401  # its BLAS must be loaded before the thread pools are listed
from nipype import Node
from nipype.interfaces.base import BaseInterfaceInputSpec, File, SimpleInterface, isdefined, traits
from threadpoolctl import ThreadpoolController

from bids_app import __version__
from bids_app.errors import BidsAppError, MisshapenMaskError
from bids_app.networks.cards import find_cards
from bids_app.schema.flags import Failure, Flag
from bids_app.settings import Lesion, Task

if TYPE_CHECKING:
    from bids_app.networks.bundle import Model


class InputFile(File):
    """Made absolute, since a step runs in a folder of its own. Its reader says what is wrong with a missing one."""

    def validate(self, owner: object, name: str, value: object, return_pathlike: bool = False) -> str:
        return str(Path(super().validate(owner, name, value)).absolute())


def required(desc: str) -> InputFile:
    return InputFile(mandatory=True, desc=desc)


def model_card(task: Task) -> InputFile:
    """A card holds its weights' checksum, so Nipype's cache notices new weights."""
    return InputFile(
        str(find_cards()[task]), usedefault=True, desc=f"the card of a {task} model; by default the shipped one"
    )


def lesion_kind() -> traits.Enum:
    return traits.Enum(*get_args(Lesion), usedefault=True, desc="the kind of lesion, which names the outputs")


def derivative(desc: str) -> File:
    """An output that the command keeps. The file is named for its ending in `schema.outputs`."""
    return File(exists=True, derivative=True, desc=desc)


def derivatives(desc: str) -> traits.List:
    return traits.List(File(exists=True), derivative=True, desc=desc)


def flag_list(desc: str) -> traits.List:
    return traits.List(traits.Instance(Flag), desc=desc)


def measures(desc: str, **metadata: bool) -> traits.Dict:
    return traits.Dict(traits.Str, traits.Float, desc=desc, **metadata)


class Inputs(BaseInterfaceInputSpec):
    version = traits.Str(__version__, usedefault=True, desc="bids_app's, so that an upgrade empties Nipype's cache")
    num_threads = traits.Int(1, usedefault=True, nohash=True, desc="for networks; the rest runs on one thread")


class NetworkInputs(Inputs):
    device = traits.Enum("auto", "cpu", "cuda", usedefault=True, desc="auto takes CUDA if torch can use it")


class Step(SimpleInterface):
    """A subclass declares its traits and defines `compute`, which writes in the current folder.

    Outputs named `flags`, `notes` and `quality` go into the command's status record.
    """

    memory_gb: ClassVar[float] = 1.0  # the process's peak, for a 1 mm head

    def compute(self) -> dict[str, Any]:
        """The outputs by name."""
        raise NotImplementedError

    def node(self, name: str) -> Node:
        """A node that tells the scheduler its memory and threads, and keeps the outputs that nothing else reads."""
        node = Node(self, name, mem_gb=self.memory_gb, n_procs=self.inputs.num_threads)
        node.config = {"execution": {"remove_unnecessary_outputs": False}}
        return node

    def given(self, name: str) -> Any:
        """An optional input, or None."""
        return value if isdefined(value := getattr(self.inputs, name)) else None

    def load_model(self) -> "Model":
        from bids_app.networks.bundle import load_model
        from bids_app.networks.inference import choose_device

        return load_model(Path(self.inputs.model), choose_device(self.inputs.device))

    def _run_interface(self, runtime: Any) -> Any:
        folder = Path(runtime.cwd, f"{type(self).__name__}_{uuid.uuid4().hex[:8]}")  # so that no file is replaced
        folder.mkdir()
        try:
            with chdir(folder), _repeatable(self.inputs.num_threads):
                self._results = self.compute()
        except Exception as error:
            runtime.failure = _failure(error)  # Nipype passes on only a traceback, but keeps the runtime
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return runtime


def _failure(error: Exception) -> Failure:
    if isinstance(error, BidsAppError):
        return Failure("unusable_input", str(error), isinstance(error, MisshapenMaskError))
    if isinstance(error, MemoryError):
        return Failure("out_of_memory", "it needs more memory than this job may use")
    return Failure("crashed", f"a step failed with {type(error).__name__}: {error}")


_thread_pools = cache(ThreadpoolController)


@contextmanager
def _repeatable(threads: int) -> Iterator[None]:
    """The rounding of BLAS and ITK depends on their threads, and registration amplifies that."""
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
            undo.enter_context(torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False))
        undo.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield

"""The base of every interface: arrays travel between nodes as uncompressed files."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from nipype.interfaces.base import BaseInterfaceInputSpec, SimpleInterface, TraitedSpec, traits

from bids_app.errors import BidsAppError
from bids_app.volume import Volume

CAUSE_FILE = "cause.txt"


@dataclass(frozen=True)
class Findings:
    """What a step adds to the scan's status record."""

    files: list[Path] = field(default_factory=list)
    quality: dict[str, float] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Step(SimpleInterface):
    """A subclass names its outputs and defines `compute`, whose parameters are its inputs.

    `compute` returns one value for each output. Parameters annotated as `Volume` or `np.ndarray` are read from files.
    """

    gives: ClassVar[tuple[str, ...]]
    compute: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        inputs = {name: traits.Any(mandatory=True) for name in inspect.signature(cls.compute).parameters}
        cls.input_spec = _spec(cls, "input_spec", BaseInterfaceInputSpec, inputs)
        cls.output_spec = _spec(cls, "output_spec", TraitedSpec, {name: traits.Any() for name in cls.gives})

    def _run_interface(self, runtime: Any) -> Any:
        folder, compute = Path(runtime.cwd), type(self).compute
        parameters = inspect.signature(compute).parameters
        try:
            results = compute(
                **{name: _load(getattr(self.inputs, name), p.annotation) for name, p in parameters.items()}
            )
            named = zip(self.gives, results if len(self.gives) > 1 else [results], strict=True)
            self._results = {name: _store(value, folder / name) for name, value in named}
        except (BidsAppError, MemoryError) as error:
            cause = "it needs more memory than this job may use" if isinstance(error, MemoryError) else str(error)
            (folder / CAUSE_FILE).write_text(cause, encoding="utf-8")  # Nipype passes on only a traceback
            raise
        return runtime


def _spec(owner: type, name: str, base: type, fields: dict[str, Any]) -> type:
    return type(
        name, (base,), fields | {"__module__": owner.__module__, "__qualname__": f"{owner.__qualname__}.{name}"}
    )


def _store(value: Any, stem: Path) -> Any:
    if isinstance(value, Volume):
        np.savez(stem, data=value.data, affine=value.affine)
        return f"{stem}.npz"
    if isinstance(value, np.ndarray):
        np.save(stem, value)
        return f"{stem}.npy"
    return value


def _load(value: Any, annotation: Any) -> Any:
    if annotation is Volume:
        with np.load(value) as arrays:
            return Volume(arrays["data"], arrays["affine"])
    return np.load(value) if annotation is np.ndarray else value

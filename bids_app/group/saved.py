"""The definitions of analyses and norms, kept as JSON so that each run fits them again."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from bids_app.errors import UsageError
from bids_app.io.atomic import write_json
from bids_app.settings import MAX_FWHM_MM, AnalysisSettings, Contrast, NormSettings, Unlike

FORMAT_VERSION = 1
ANALYSIS, NORMS = "analysis.json", "norms.json"
RESERVED = ("earlier", "enigma", "figures", "freesurfer", "maps")
TEXTS = ("formula", "site_column", "where", "ratings", "filter_file", "column", "level")
NUMBERS = {"vertexwise": (0, 1), "fwhm": (0, MAX_FWHM_MM), "permutations": (1, 10**6)}


def analysis_folder(folder: Path, name: str | None) -> Path:
    if name is not None and (not re.fullmatch(r"[^\W_][\w-]{0,99}", name) or name.lower() in RESERVED):
        raise UsageError(
            f"{name!r} cannot name an analysis. Use letters, digits, - and _, and not {', '.join(RESERVED)}"
        )
    return folder / (name or "")


def saved_names(folder: Path) -> list[str | None]:
    """The unnamed analysis is None, and comes first."""
    named = sorted(path.parent.name for path in folder.glob(f"*/{ANALYSIS}"))
    return [*[None] * (folder / ANALYSIS).exists(), *named]


def read_analysis(folder: Path, name: str | None) -> AnalysisSettings:
    path = analysis_folder(folder, name) / ANALYSIS
    try:
        fields = _read(path)
        contrasts = [_words(own) for own in fields.pop("contrasts")]
        fields |= {key: _words(value) for key, value in fields.items() if key not in (*TEXTS, *NUMBERS)}
        fields |= {key: Path(fields[key]) for key in ("ratings", "filter_file") if fields.get(key)}
        settings = AnalysisSettings(name, tuple(Contrast(own[0], own[1:]) for own in contrasts), **fields)
        if not contrasts or {len(own) for own in contrasts} - {1, 3} or len(settings.harmonise_on) not in (0, 2):
            raise ValueError("a contrast is a term with no levels or two, and harmonise_on is a column and a level")
        if set(settings.include) - set(get_args(Unlike)) or not isinstance(settings.permutations, int):
            raise ValueError("include or permutations has a value that its option does not take")
        return settings
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{path}: not a saved analysis ({error}). Give the analysis again, or delete the file"
        ) from None


def read_norms(folder: Path) -> NormSettings | None:
    try:
        settings = NormSettings(**_read(folder / NORMS)) if (folder / NORMS).exists() else None
        _words([settings.column, settings.level] if settings else [])
        return settings
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{folder / NORMS}: not saved norms ({error}). Give --norms again, or delete the file"
        ) from None


def save(settings: AnalysisSettings | NormSettings, path: Path) -> None:
    fields = {key: str(own) if isinstance(own, Path) else own for key, own in asdict(settings).items() if key != "name"}
    if isinstance(settings, AnalysisSettings):
        fields["contrasts"] = [[contrast.term, *contrast.levels] for contrast in settings.contrasts]
    write_json(path, {"format_version": FORMAT_VERSION} | fields)


def _read(path: Path) -> dict[str, Any]:
    fields = json.loads(path.read_bytes())
    if fields.pop("format_version") > FORMAT_VERSION:
        raise ValueError("a newer version of bids_app wrote it")
    for key, value in fields.items():
        if key in TEXTS and not isinstance(value, str | None):
            raise ValueError(f"{key} must be text")
        if key in NUMBERS and not NUMBERS[key][0] <= value <= NUMBERS[key][1]:
            raise ValueError(f"{key} is out of range")
    return fields


def _words(value: object) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(word, str) for word in value)):
        raise ValueError(f"{value!r} must be a list of text")
    return tuple(value)

"""Self-contained HTML pages. Every value is escaped."""

import base64
import math
from pathlib import Path

import jinja2

from bids_app.io.atomic import write_text


def data_uri(picture: bytes, kind: str = "webp") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _number(value: float | None, spec: str = ".3g") -> str:
    return "n/a" if value is None or math.isnan(value) else format(value, spec)


def write_page(template: str, path: Path, **content: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bids_app.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    write_text(path, environment.get_template(template).render(content))

"""Self-contained HTML pages. Every value is escaped."""

import base64
import re
from functools import cache
from pathlib import Path

import jinja2

from bids_app import __version__
from bids_app.io.atomic import atomic
from bids_app.reports import names

SCRIPTS = Path(__file__).with_name("scripts")


def data_uri(content: bytes, kind: str = "image/webp") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def render(template: str, **content: object) -> str:
    return _environment().get_template(template).render(content)


def write_page(template: str, path: Path, **content: object) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_environment().get_template(template).generate(content))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bids_app.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals |= {"version": __version__, "names": names, "modules": _modules, "data_uri": data_uri}
    return environment


def _modules(name: str) -> dict[str, str]:
    """A script and all that it imports, for an import map. A page on disk may not load modules from other files."""
    source = (SCRIPTS / f"{name}.js").read_text("utf-8")
    found = {name: data_uri(source.encode(), "text/javascript;charset=utf-8")}
    for imported in re.findall(r'^import .*"(\w+)";$', source, re.MULTILINE):
        found |= _modules(imported)
    return found

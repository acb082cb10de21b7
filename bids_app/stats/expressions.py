"""Users' expressions as syntax trees. A column's name may be any text, so it travels as a safe identifier."""

import ast
import re

from bids_app.errors import UsageError

ENCODED = re.compile(r"_x((?:[0-9a-f]{2})+)_")


def encode(column: str) -> str:
    return f"_x{column.encode().hex()}_"


def decode(text: str) -> str:
    return ENCODED.sub(lambda found: bytes.fromhex(found[1]).decode(errors="replace"), text)


def readable(code: str) -> str:
    """Formulas' numbers are kept as floats, whose powers cannot grow without limit."""
    return decode(re.sub(r"(?<=\d)\.0\b", "", code))


def without_backticks(text: str) -> str:
    return re.sub("`([^`]+)`", lambda found: encode(found[1]), text)


def parse_expression(text: str) -> ast.expr:
    try:
        return ast.parse(without_backticks(text).strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UsageError(f"{decode(text)!r} cannot be read. Put a column's name in `backticks` if need be") from None

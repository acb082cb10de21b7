"""`--where`: comparisons of columns, joined by and, or and not. It is read as a tree, and never run as Python."""

import ast
import operator
import re
from functools import reduce

import pandas as pd

from bids_app.errors import UsageError
from bids_app.group.variables import Variables
from bids_app.io.cells import choose_level
from bids_app.stats.expressions import decode, parse_expression

WORDS = {"&": " and ", "&&": " and ", "|": " or ", "||": " or ", "~": " not "}
SIGNS = re.compile(r"""(["'`]).*?\1|&&?|\|\|?|~""")  # and quoted text, to pass over it
ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
MIRRORED = {ast.Lt: ast.Gt(), ast.LtE: ast.GtE(), ast.Gt: ast.Lt(), ast.GtE: ast.LtE()}


def select(expression: str, variables: Variables) -> pd.Series:
    """True or False for each scan, or NA where a missing cell leaves it open."""
    return _truth(parse_expression(SIGNS.sub(lambda found: WORDS.get(found[0], found[0]), expression)), variables)


def _truth(node: ast.expr, variables: Variables) -> pd.Series:
    match node:
        case ast.BoolOp(kind, parts):
            join = operator.and_ if isinstance(kind, ast.And) else operator.or_
            return reduce(join, (_truth(part, variables) for part in parts))
        case ast.UnaryOp(ast.Not(), part):
            return ~_truth(part, variables)
        case ast.Compare(first, kinds, others):
            steps = zip([first, *others], kinds, others, strict=False)
            return reduce(operator.and_, (_compare(*step, variables) for step in steps))
    raise _refusal(node)


def _compare(left: ast.expr, kind: ast.cmpop, right: ast.expr, variables: Variables) -> pd.Series:
    if not isinstance(left, ast.Name):
        if not isinstance(right, ast.Name):
            raise _refusal(left)
        return _compare(right, MIRRORED.get(type(kind), kind), left, variables)
    name = variables.name(decode(left.id))
    listed = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
    values = list(map(_constant, listed))
    numbers = not any(isinstance(value, str) for value in values)
    if type(kind) in ORDERS and numbers and len(values) == 1:
        column = variables.numbers(name)
        holds = ORDERS[type(kind)](column, values[0])
    elif isinstance(kind, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
        if numbers and variables.is_numeric(name):
            holds = (column := variables.numbers(name)).isin(values)
        else:
            column = variables.levels(name)
            holds = column.isin([choose_level(str(value), column) for value in values])
        holds ^= isinstance(kind, ast.NotEq | ast.NotIn)
    else:
        raise _refusal(ast.Compare(left, [kind], [right]))
    return holds.astype("boolean").mask(column.isna())


def _constant(node: ast.expr) -> str | float:
    match node:
        case ast.Constant(str() | int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    raise _refusal(node)


def _refusal(node: ast.expr) -> UsageError:
    return UsageError(
        f"--where cannot have {decode(ast.unparse(node))}. It compares columns with numbers or quoted text, "
        "as in \"age >= 60 and dx in ['AD', 'CN']\""
    )

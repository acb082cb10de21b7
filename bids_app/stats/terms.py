"""Reading a formula. Formulaic runs its factors as Python, so each is rebuilt from a short list of allowed parts."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from bids_app.errors import UsageError
from bids_app.stats.expressions import decode, encode, parse_expression, without_backticks

FUNCTIONS = ("I", "log", "log2", "log10", "exp", "sqrt", "center", "scale", "poly", "bs", "cr")


@dataclass(frozen=True)
class Factor:
    code: str  # safe to run, with encoded names
    columns: tuple[str, ...]
    categorical: bool = field(default=False, compare=False)  # it was written as C(column)

    @classmethod
    def of(cls, column: str, *, categorical: bool = False) -> "Factor":
        return cls(encode(column), (column,), categorical)

    @property
    def computed(self) -> bool:
        return self.code != encode(self.columns[0])


Term = tuple[Factor, ...]


def term_code(term: Term) -> str:
    return ":".join(factor.code for factor in term)


def term_columns(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(column for term in terms for factor in term for column in factor.columns))


def parse_terms(text: str, column: Callable[[str], str]) -> list[Term]:
    """Without the intercept. `column` gives the column that a name means."""
    plain = without_backticks(text)
    try:
        formula, tokens = Formula(plain), list(DefaultFormulaParser().get_tokens(plain))
    except (FormulaicError, SyntaxError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise UsageError(f"the formula {text!r} cannot be read: {decode(str(error)).splitlines()[0]}") from None
    if not isinstance(formula, SimpleFormula):
        raise UsageError(f"the formula {text!r} must be a right-hand side alone: the measures and people are added")
    if any(second.token in ("**", "^") and first.token != ")" for first, second in pairwise(tokens)):
        raise UsageError(f"in the formula {text!r}, write a power as I(age**2)")
    return [tuple(_factor(factor.expr, column) for factor in term.factors) for term in formula if term != "1"]


def _factor(text: str, column: Callable[[str], str]) -> Factor:
    columns = []

    def rebuilt(node: ast.expr) -> ast.expr:
        match node:
            case ast.Name(name):
                columns.append(column(decode(name)))
                return ast.Name(encode(columns[-1]))
            case ast.Constant(int() | float() as number) if abs(number) < 1e300:
                return ast.Constant(float(number))
            case ast.UnaryOp(ast.USub(), operand):
                return ast.UnaryOp(ast.USub(), rebuilt(operand))
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow() as operator, right):
                return ast.BinOp(rebuilt(left), operator, rebuilt(right))
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [first, *sizes], named) if (
                name in FUNCTIONS
                and all(own.arg in ("df", "degree") for own in named)
                and all(map(_is_size, [*sizes, *(own.value for own in named)]))
            ):
                return ast.Call(ast.Name(name), [rebuilt(first), *sizes], named)
        raise UsageError(
            f"a formula cannot have {decode(ast.unparse(node))}. It takes columns, numbers, + - * / **, C(column), "
            f"and {', '.join(FUNCTIONS)}"
        )

    if "." in text and text.replace(".", "_").isidentifier():  # as R names columns
        return Factor.of(column(text))
    match tree := parse_expression(text):
        case ast.Call(ast.Name("C"), [ast.Name(name)], []):
            return Factor.of(column(decode(name)), categorical=True)
    safe = rebuilt(tree)
    if not columns:
        raise UsageError(f"a formula cannot have {text}, which names no column")
    code = ast.unparse(safe)
    return Factor(code if isinstance(safe, ast.Name | ast.Call) else f"I({code})", tuple(dict.fromkeys(columns)))


def _is_size(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int and 0 < node.value <= 20

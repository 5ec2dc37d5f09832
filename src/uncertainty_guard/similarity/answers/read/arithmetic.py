"""Works out a sum that a reply leaves unfinished, such as "so the total is 61 - 9 + 18"."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from fractions import Fraction

from uncertainty_guard.text.words.terms import Term
from uncertainty_guard.text.words.values import Quantity

SIGNS = {"+": "+", "-": "-", "−": "-", "*": "*", "×": "*", "x": "*", "/": "/", "÷": "/"}
_OPERATIONS: dict[type, Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_LONGEST = 60


def closing_sum(sentence: list[Term]) -> Term | None:
    """The value of the expression that ends a sentence, if one does."""
    pieces: list[str] = []
    for term in reversed(sentence[-_LONGEST:]):
        if isinstance(term.value, Quantity):
            pieces.append(f"({term.value.amount})")
        elif term.text in SIGNS or term.text in ("(", ")"):
            pieces.append(SIGNS.get(term.text, term.text))
        elif pieces or term.kind != "mark":
            break
    if not set(pieces) & set(SIGNS.values()):
        return None
    try:
        amount = _evaluate(ast.parse(" ".join(reversed(pieces)), mode="eval").body)
        return Term("value", f"{float(amount):g}", str(amount), value=Quantity(amount))
    except (SyntaxError, ValueError, ArithmeticError):
        return None


def _evaluate(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int(value)):
            return Fraction(value)
        case ast.UnaryOp(op=ast.USub()):
            return -_evaluate(node.operand)
        case ast.BinOp() if type(node.op) in _OPERATIONS:
            return _OPERATIONS[type(node.op)](_evaluate(node.left), _evaluate(node.right))
    raise ValueError("not arithmetic")

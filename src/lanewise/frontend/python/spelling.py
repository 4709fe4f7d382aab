"""Rewrites a syntax tree as Python's compiler does, since Numba reads the bytecode that results."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_LARGEST_FOLDED_EXPONENT = 1024
_SUBJECT = "<subject>"


def normalize(root: ast.AST) -> None:
    """Works from the leaves up, and without recursion: generated sums have thousands of terms."""
    for parent in reversed(list(ast.walk(root))):
        for field, child in ast.iter_fields(parent):
            if isinstance(child, list):
                child[:] = map(_rewritten, child)
            else:
                setattr(parent, field, _rewritten(child))


def _rewritten(node: Any) -> Any:
    match node:
        case ast.UnaryOp(_, operand):
            return _folded(node, operand)
        case ast.BinOp(left, _, right):
            return _folded(node, left, right)
        case ast.For(iter=ast.List() as listed):
            node.iter = _as_tuple(listed)
        case ast.Compare(_, [*_, ast.In() | ast.NotIn()], [*_, ast.List() | ast.Set() as listed]):
            node.comparators[-1] = _as_tuple(listed)
        case ast.Match():
            return _as_branches(node)
    return node


def _as_tuple(listed: ast.List | ast.Set) -> ast.Tuple:
    return ast.copy_location(ast.Tuple(listed.elts, ast.Load()), listed)


def _folded(node: ast.UnaryOp | ast.BinOp, *operands: ast.expr) -> ast.expr:
    """Works out `2**64 - 1` and `2**-3` with Python's numbers, not with a kernel's."""
    numbers: list[Any] = [getattr(operand, "value", None) for operand in operands]
    if not all(type(number) in (int, float) for number in numbers):
        return node
    if isinstance(node.op, ast.Pow | ast.LShift) and numbers[1] > _LARGEST_FOLDED_EXPONENT:
        return node
    try:
        folded = OPERATORS[type(node.op)](*numbers)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return node
    return ast.copy_location(ast.Constant(folded), node)


def _as_branches(node: ast.Match) -> ast.stmt:
    """An `if` and `elif` chain, unless a pattern takes an object apart."""
    chain: list[ast.stmt] = []
    for case in reversed(node.cases):
        if (test := _test(case.pattern)) is None:
            return node
        if case.guard:
            test = ast.BoolOp(ast.And(), [test, case.guard])
        chain = [ast.copy_location(ast.If(test, case.body, chain), case.pattern)]
    subject = ast.Assign([ast.Name(_SUBJECT, ast.Store())], node.subject)
    whole = ast.If(ast.Constant(True), [subject, *chain], [])
    return ast.fix_missing_locations(ast.copy_location(whole, node))


def _test(pattern: ast.pattern) -> ast.expr | None:
    subject = ast.Name(_SUBJECT, ast.Load())
    match pattern:
        case ast.MatchValue(value):
            return ast.Compare(subject, [ast.Eq()], [value])
        case ast.MatchSingleton(singleton):
            return ast.Compare(subject, [ast.Is()], [ast.Constant(singleton)])
        case ast.MatchOr(patterns) if all(tests := list(map(_test, patterns))):
            return ast.BoolOp(ast.Or(), list(filter(None, tests)))
        case ast.MatchAs(None, None):
            return ast.Constant(True)
        case ast.MatchAs(None, str(name)):
            # A tuple with an item is true, whatever the item is.
            return ast.Tuple([ast.NamedExpr(ast.Name(name, ast.Store()), subject)], ast.Load())
    return None

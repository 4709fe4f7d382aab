"""Which variables a function may still read, so that branches and loops carry no others."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

FunctionNode = ast.FunctionDef | ast.Lambda
Names = frozenset[str]
_NOTHING: Names = frozenset()


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All nodes but those within inner functions."""
    pending = list(roots)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, FunctionNode):
            pending += ast.iter_child_nodes(node)


def assigned(*roots: ast.AST) -> Names:
    return frozenset(
        node.name if isinstance(node, ast.FunctionDef) else node.id
        for node in own_nodes(roots)
        if isinstance(node, ast.FunctionDef)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    )


def _read(root: ast.AST) -> Names:
    names = (node for node in ast.walk(root) if isinstance(node, ast.Name))
    return frozenset(name.id for name in names if isinstance(name.ctx, ast.Load))


def _overwritten(*targets: ast.expr) -> Names:
    """Leaves out a walrus in a subscript, which need not run."""
    names = _NOTHING
    for target in targets:
        match target:
            case ast.Name(name):
                names |= {name}
            case ast.Tuple(items) | ast.List(items):
                names |= _overwritten(*items)
    return names


class Liveness:
    """Errs on the side of keeping a variable."""

    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self.assigned = assigned(*body)
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        """For each loop, what is live when a pass starts."""
        inner_functions = (node for node in own_nodes(body) if isinstance(node, FunctionNode))
        self._captured = _NOTHING.union(*map(_read, inner_functions))
        self._loops: list[ast.stmt] = []
        self._settled = True
        self._before_all(body, _NOTHING)

    def _before_all(self, statements: Sequence[ast.stmt], live: Names) -> Names:
        for statement in reversed(statements):
            self.after[statement] = live | self._captured
            live = self._before(statement, live)
        return live

    def _before(self, statement: ast.stmt, live: Names) -> Names:
        match statement:
            case ast.If(test, body, orelse):
                return _read(test) | self._before_all(body, live) | self._before_all(orelse, live)
            case ast.While(test, _, orelse):
                finished = self._before_all(orelse, live)
                is_endless = isinstance(test, ast.Constant) and test.value
                return self._head(statement, _NOTHING if is_endless else _read(test) | finished)
            case ast.For(target, iterable, _, orelse):
                finished = self._before_all(orelse, live)
                return _read(iterable) | self._head(statement, _read(target) | finished, target)
            case ast.Break():
                return self.after[self._loops[-1]]
            case ast.Continue():
                return self.at_head[self._loops[-1]]
            case ast.Return():
                return _read(statement)
            case ast.Assign(targets):
                return _read(statement) | live - _overwritten(*targets)
            case ast.AnnAssign(target, value=ast.expr()):
                return _read(statement) | live - _overwritten(target)
            case ast.AugAssign(target):
                return _read(statement) | live | _overwritten(target)
        return _read(statement) | live

    def _head(self, loop: ast.While | ast.For, live: Names, *targets: ast.expr) -> Names:
        # One sweep finds what is live at the head. A second tells the body, but it is wasted
        # while an outer loop is still on its first.
        settled, self._settled = self._settled, False
        self._loops.append(loop)
        self.at_head[loop] = live = live | self._captured
        self.at_head[loop] = live = live | self._before_all(loop.body, live) - _overwritten(
            *targets
        )
        self._settled = settled
        if settled:
            self._before_all(loop.body, live)
        self._loops.pop()
        return live

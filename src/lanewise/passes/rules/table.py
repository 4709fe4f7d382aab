"""How a rule is declared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

from lanewise.analysis.prover import Prover
from lanewise.ir.nodes import Value
from lanewise.ir.ops import Opcode
from lanewise.ir.types import Type


class Context(Protocol):
    prover: Prover
    attribute: Any
    """That of the op."""

    def value(
        self, opcode: Opcode, *operands: Value, type: Type | None = None, attribute: Any = None
    ) -> Value: ...

    def has(self, opcode: Opcode, *operands: Value) -> bool:
        """Whether this has been computed already."""

    def remark(self, kind: str, message: str) -> None: ...


Rule = Callable[..., Value | None]
"""Takes the context, the opcode, the result's type and the operands."""

RULES: dict[Opcode, list[Rule]] = defaultdict(list)


def rule(*opcodes: Opcode) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for opcode in opcodes:
            RULES[opcode].append(function)
        return function

    return register


def is_power_of_two(number: Any) -> bool:
    return number is not None and number > 0 and number.bit_count() == 1

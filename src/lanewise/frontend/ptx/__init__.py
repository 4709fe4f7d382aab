"""From PTX to IR. From the bottom up:

- `tokens`, `parser`, `syntax`, `data`, `names`, `heap`: the text.
- `graph`, `structure`, `liveness`, `parameters`, `recursion`, `program`: each function as nested
  `if` and `loop`.
- `machine`, `step`, `instructions`, `verbatim`, `library`, `walk`: SSA, with calls inlined and
  addresses as plain integers (`accesses`).
- `provenance`, `roots`, `merges`, `pointers`, `kernel`: checked accesses to the launch's arrays.
"""

from lanewise.frontend.ptx import instructions
from lanewise.frontend.ptx.kernel import Launch, translate
from lanewise.frontend.ptx.parser import parse
from lanewise.frontend.ptx.program import Program
from lanewise.frontend.ptx.step import Unmodelled

__all__ = ["Launch", "Program", "Unmodelled", "instructions", "parse", "translate"]

"""From PTX to IR. From the bottom up:

- `tokens`, `parser`, `syntax`, `data`, `names`: the text.
- `graph`, `structure`, `liveness`, `parameters`, `program`: each function as `if` and `loop`.
- `machine`, `step`, `instructions`, `library`, `walk`: SSA, with calls inlined and addresses as
  plain integers (`accesses`).
- `provenance`, `pointers`, `kernel`: checked accesses to the launch's arrays.
"""

from lanewise.frontend.ptx import instructions
from lanewise.frontend.ptx.kernel import translate
from lanewise.frontend.ptx.parser import parse
from lanewise.frontend.ptx.program import Program

__all__ = ["Program", "instructions", "parse", "translate"]

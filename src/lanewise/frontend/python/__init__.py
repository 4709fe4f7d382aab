"""From Python kernels, in the language of `numba.cuda`, to IR.

The translator interprets the syntax tree once, abstractly: each expression gives a term (`terms`),
and emits the ops that compute it. From the bottom up:

- `signatures`, `promotion`: types, and Numba's rules for them.
- `source`, `recovery`, `spelling`, `liveness`: syntax trees, and what they alone tell.
- `operators`, `arrays`, `elementwise`, `sequences`, `library`, `objects`: what terms can do.
- `forms`, `flow`, `loops`, `raising`: how terms meet after branches and loops.
- `scope`, `expressions`, `statements`, `calls`, `kernel`: the walk over the tree.
"""

from lanewise.frontend.python.intrinsics import NAMED
from lanewise.frontend.python.kernel import translate
from lanewise.frontend.python.signatures import Signature, parse_signature
from lanewise.frontend.python.source import PythonFunction

__all__ = ["NAMED", "PythonFunction", "Signature", "parse_signature", "translate"]

"""The error function and its complement."""

from __future__ import annotations

from lanewise.backend.math.coefficients import ERF, ERF_TAIL, ERFC
from lanewise.backend.math.exponential import exp_of_pair, exp_parts
from lanewise.backend.math.floats import at_most, polynomial, power_of_two
from lanewise.backend.math.pair import Pair
from lanewise.ir.expression import Expr, copysign, fma, select

# The polynomials are fitted up to these.
_ERF_SATURATES = {32: 4, 64: 6}
_ERFC_VANISHES = {32: 11, 64: 28}


def erf(x: Expr) -> Expr:
    a = at_most(abs(x), _ERF_SATURATES[x.type.bits])
    near_zero = fma(a, polynomial(a * a, ERF), a)
    excess, k = exp_parts(polynomial(a - 1, ERF_TAIL))
    return copysign(select(a < 1, near_zero, fma(-1 - excess, power_of_two(k), 1)), x)


def erfc(x: Expr) -> Expr:
    a = at_most(abs(x), _ERFC_VANISHES[x.type.bits])
    t = a / (a + 4)
    factor = Pair.ordered_sum(1, t * polynomial(t - 0.5, ERFC)) / Pair.sum(2 * a, 1)
    tail = exp_of_pair(Pair.product(-a, a), factor)
    return select(x < 0, 2 - tail, tail)

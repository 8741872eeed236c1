"""The soft minimum of three totals, with no branch or library call, so that a loop becomes SIMD.

    min_γ(a, b, c) = least - γ log Σ exp((least - total) / γ)

Totals are float64 whatever the input: they grow with the length, while the weights hang on their
small differences. The exponentials and the logarithm work on those differences, in the input's
precision and accurate to its rounding.
"""

# mypy: disable-error-code="no-untyped-def"

import math
from functools import cache
from typing import Any

from tenonlab.base.kernels import wp
from tenonlab.softdtw.native import multiply_add_of

_LN2 = math.log(2)
_CUTOFF = -60.0  # A term below 2^-60 cannot change a sum that holds 1.


@cache
def soft_min_of(real: Any) -> wp.Function:
    """`soft_min(a, b, c, gamma, sharpness)` gives the value and its three derivatives.

    `sharpness` is 1 / (γ ln 2). With `gamma` 0 it is the minimum, and the first of equal totals
    takes all the weight.
    """
    if real is wp.float32:
        integer = wp.int32
        mantissa_bits = 23
        exponent_bias = 127
        exp_terms = 8
        log_terms = 5
    else:
        integer = wp.int64
        mantissa_bits = 52
        exponent_bias = 1023
        exp_terms = 14
        log_terms = 11
    multiply_add = multiply_add_of(real)
    exp_series = [_LN2**k / math.factorial(k) for k in reversed(range(exp_terms))]
    log_series = [2 / (2 * k + 1) for k in reversed(range(log_terms))]

    @wp.func
    def exp2(power: real) -> real:
        """2^power for power <= 0, as 2^whole times a Taylor series. NaN (inf - inf) gives 0."""
        matters = power > real(_CUTOFF)
        power = wp.where(matters, power, real(0.0))
        whole = wp.rint(power)
        series = real(wp.static(exp_series[0]))
        for k in range(1, exp_terms):
            series = multiply_add(series, power - whole, real(wp.static(exp_series[k])))
        exponent = integer(int(whole) + exponent_bias)
        scale = wp.cast(exponent << integer(mantissa_bits), real)
        return wp.where(matters, series * scale, real(0.0))

    @wp.func
    def log(value: real) -> real:
        """log(value) for 1 <= value <= 3, as log(pivot) + 2 artanh(z) with |z| <= 0.2."""
        pivot = wp.where(value > real(1.5), real(2.0), real(1.0))
        z = (value - pivot) / (value + pivot)
        series = real(wp.static(log_series[0]))
        for k in range(1, log_terms):
            series = multiply_add(series, z * z, real(wp.static(log_series[k])))
        return series * z + (pivot - real(1.0)) * real(_LN2)

    @wp.func
    def soft_min(
        a: wp.float64, b: wp.float64, c: wp.float64, gamma: wp.float64, sharpness: wp.float64
    ):
        b_wins = b < a
        winner = wp.where(b_wins, b, a)
        c_wins = c < winner
        least = wp.where(c_wins, c, winner)
        if gamma > wp.float64(0.0):
            # The least total's term is 1, so only the two that lost need an exponential.
            first_loser = exp2(real((least - wp.where(b_wins, a, b)) * sharpness))
            second_loser = exp2(real((least - wp.where(c_wins, winner, c)) * sharpness))
            mass = real(1.0) + first_loser + second_loser
            is_reached = wp.abs(least) < wp.float64(wp.inf)
            least -= gamma * wp.float64(log(mass))
            share = wp.where(is_reached, real(1.0), real(0.0)) / mass
            winners_term = wp.where(c_wins, second_loser, real(1.0))
            weight_a = share * wp.where(b_wins, first_loser, winners_term)
            weight_b = share * wp.where(b_wins, winners_term, first_loser)
            weight_c = share * wp.where(c_wins, real(1.0), second_loser)
        else:
            weight_a = wp.where(a == least, real(1.0), real(0.0))
            weight_b = wp.where(b == least, real(1.0) - weight_a, real(0.0))
            weight_c = real(1.0) - weight_a - weight_b
        spoiled = a + b + c  # A comparison would drop a NaN.
        return wp.where(spoiled != spoiled, spoiled, least), weight_a, weight_b, weight_c

    return soft_min

"""Eight numbers or vectors at a time, with no branches, so that a CPU's compiler emits SIMD."""

from tenonlab.base.kernels import wp

LANES = 8


class Numbers(wp.types.vector(LANES, wp.float32)):  # type: ignore[misc]
    pass


class Integers(wp.types.vector(LANES, wp.int32)):  # type: ignore[misc]
    pass


class Vectors(wp.types.matrix((3, LANES), wp.float32)):  # type: ignore[misc]
    """One column each."""


@wp.func
def repeat(vector: wp.vec3) -> Vectors:
    return stack(Numbers(vector[0]), Numbers(vector[1]), Numbers(vector[2]))


@wp.func
def stack(x: Numbers, y: Numbers, z: Numbers) -> Vectors:
    vectors = Vectors()
    vectors[0] = x
    vectors[1] = y
    vectors[2] = z
    return vectors


@wp.func
def lane_of(vectors: Vectors, lane: int) -> wp.vec3:
    return wp.vec3(vectors[0, lane], vectors[1, lane], vectors[2, lane])


@wp.func
def dots(vectors: Vectors, other: wp.vec3) -> Numbers:
    """Each lane's dot product with one vector."""
    return vectors[0] * other[0] + vectors[1] * other[1] + vectors[2] * other[2]


@wp.func
def rotated(rotation: wp.mat33, vectors: Vectors) -> Vectors:
    x = dots(vectors, rotation[0])
    y = dots(vectors, rotation[1])
    z = dots(vectors, rotation[2])
    return stack(x, y, z)


@wp.func
def pair_dots(one: Vectors, other: Vectors) -> Numbers:
    """The dot products, lane by lane."""
    return wp.cw_mul(one[0], other[0]) + wp.cw_mul(one[1], other[1]) + wp.cw_mul(one[2], other[2])


@wp.func
def roots(numbers: Numbers) -> Numbers:
    result = Numbers()
    for lane in range(LANES):
        result[lane] = wp.sqrt(numbers[lane])
    return result


@wp.func
def scaled(vectors: Vectors, by: Numbers) -> Vectors:
    return stack(wp.cw_mul(vectors[0], by), wp.cw_mul(vectors[1], by), wp.cw_mul(vectors[2], by))


@wp.func
def unit(vectors: Vectors) -> Vectors:
    """Of length one, or zero where they were zero."""
    lengths = roots(pair_dots(vectors, vectors) + Numbers(1.0e-20))
    return scaled(vectors, wp.cw_div(Numbers(1.0), lengths))


@wp.func
def if_positive(test: Numbers, then: Numbers, otherwise: Numbers) -> Numbers:
    """A NaN counts as not positive."""
    result = Numbers()
    for lane in range(LANES):
        result[lane] = wp.where(test[lane] > 0.0, then[lane], otherwise[lane])
    return result


@wp.func
def larger(one: Numbers, other: Numbers) -> Numbers:
    """`other` if `one` is NaN."""
    result = Numbers()
    for lane in range(LANES):
        result[lane] = wp.where(one[lane] > other[lane], one[lane], other[lane])
    return result


@wp.func
def smaller(one: Numbers, other: Numbers) -> Numbers:
    result = Numbers()
    for lane in range(LANES):
        result[lane] = wp.where(one[lane] < other[lane], one[lane], other[lane])
    return result


@wp.func
def mix(one: Numbers, other: Numbers, share: Numbers) -> Numbers:
    """Linear interpolation: `one` at a share of 0, and `other` at 1."""
    return one + wp.cw_mul(other - one, share)

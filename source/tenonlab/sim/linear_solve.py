"""A linear system of up to six unknowns inside a Warp kernel, as inverse kinematics needs it."""

from tenonlab.base.kernels import KERNEL_OPTIONS, wp

wp.set_module_options(KERNEL_OPTIONS)


@wp.func
def solve_positive_definite(
    matrix: wp.spatial_matrix, vector: wp.spatial_vector, size: int
) -> wp.spatial_vector:
    """Gauss-Jordan elimination of the first `size` rows. Such a matrix needs no pivoting."""
    left = matrix * 1.0  # Multiplying makes a copy.
    right = vector * 1.0
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = left[row, pivot] / left[pivot, pivot]
                right[row] = right[row] - factor * right[pivot]
                for column in range(size):
                    left[row, column] = left[row, column] - factor * left[pivot, column]
    for row in range(size):
        right[row] = right[row] / left[row, row]
    return right

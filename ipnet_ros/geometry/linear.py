"""The linear solver of the Gauss-Newton fits."""

import numpy as np

from ipnet_ros.compiled import kernel


@kernel
def cholesky_solve(matrix: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Solves `matrix @ x = right_side` for a symmetric, positive definite `matrix` (n, n).

    Only the lower triangle is read. For systems this small, calling LAPACK costs more than
    solving them.
    """
    size = len(right_side)
    factor = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            entry = matrix[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(entry) if i == j else entry / factor[j, j]

    solution = right_side.copy()
    for i in range(size):
        for j in range(i):
            solution[i] -= factor[i, j] * solution[j]
        solution[i] /= factor[i, i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            solution[i] -= factor[j, i] * solution[j]
        solution[i] /= factor[i, i]
    return solution

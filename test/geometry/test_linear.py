import numpy as np
import pytest

from ipnet_ros.geometry.linear import cholesky_solve


@pytest.mark.parametrize("size", [1, 6, 40])
def test_the_lower_triangle_alone_gives_numpys_solution(size):
    rng = np.random.default_rng(0)
    jacobian, right_side = rng.normal(size=(2 * size, size)), rng.normal(size=size)
    hessian = jacobian.T @ jacobian
    expected = np.linalg.solve(hessian, right_side)
    np.testing.assert_allclose(cholesky_solve(np.tril(hessian), right_side), expected)

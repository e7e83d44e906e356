import numba

from ipnet_ros.cli.options import announce_compiling


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double = numba.njit(lambda number: 2 * number)
    with announce_compiling():
        double(1)
        double(1.5)
    assert capsys.readouterr().err.count("Compiling") == 1
    with announce_compiling():
        double(2)
    assert not capsys.readouterr().err

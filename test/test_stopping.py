import signal

import pytest

from ipnet_ros.stopping import stop_signals


@pytest.mark.parametrize(("inherited", "stops"), [(signal.SIG_DFL, True), (signal.SIG_IGN, False)])
def test_a_closing_terminal_stops_the_work_in_good_order_except_under_nohup(inherited, stops):
    earlier = signal.signal(signal.SIGHUP, inherited)
    try:
        with stop_signals() as is_stopped:
            signal.raise_signal(signal.SIGHUP)
            signal.raise_signal(signal.SIGHUP)
            assert is_stopped() == stops
        assert signal.getsignal(signal.SIGHUP) == inherited
    finally:
        signal.signal(signal.SIGHUP, earlier)

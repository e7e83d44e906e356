from support.soak import Soak


def test_the_node_comes_through_rounds_of_every_fault(probe, shared_node):
    soak = Soak(probe, shared_node, frames_between_faults=12, real_time=False)
    soak.run(rounds=2)
    assert soak.failures() == []
    assert soak.figures()["faults"] == 24

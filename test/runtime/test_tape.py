import numpy as np
import pytest
import torch
from support.tiny_networks import rough_inputs, shaken, tiny_network

from ipnet_ros.runtime.cuda_runner import with_half_precision_backbone
from ipnet_ros.runtime.tape import Tape


def test_a_tape_gives_the_networks_answer_to_another_input():
    inputs = rough_inputs()
    network = shaken(tiny_network(), inputs)
    tape = Tape(lambda crops: network(crops)["errors"], torch.zeros_like(inputs))
    torch.testing.assert_close(tape(inputs), network(inputs)["errors"])


def test_constant_repeated_and_unused_calls_are_left_out():
    def wasteful(x):
        x.exp()
        return (x.sin() + x.sin()).mul_(torch.arange(3).sqrt())

    tape, x = Tape(wasteful, torch.zeros(3)), torch.rand(3)
    assert [step.function.__name__ for step in tape.steps.values()] == ["sin", "add", "mul_"]
    torch.testing.assert_close(tape(x), wasteful(x))


def one_of_two_equal_results_changes(x):
    a, b = x.sin(), x.sin()
    a.mul_(2)
    return a + b


def a_result_changes_before_its_repeat(x):
    a = x.sin().mul_(2)
    return a + x.sin()


def a_view_of_one_of_two_equal_results_changes(x):
    a, b = x.sin(), x.sin()
    return a.view(3, 1).add_(1) * b


def two_equal_results_change_in_their_own_ways(x):
    a, b = x.sin(), x.sin()
    return a.mul_(2).mul_(2) - b.add_(1)


@pytest.mark.parametrize(
    "network",
    [
        one_of_two_equal_results_changes,
        a_result_changes_before_its_repeat,
        a_view_of_one_of_two_equal_results_changes,
        two_equal_results_change_in_their_own_ways,
    ],
)
def test_a_change_in_place_reaches_no_other_result(network):
    x = torch.tensor([0.3, 0.6, 0.9])
    torch.testing.assert_close(Tape(network, torch.zeros(3))(x), network(x))


def a_tensor_changes_through_its_view(x):
    a = x.sin()
    a[:2].mul_(2)
    return a


def a_constant_changes_after_its_use(x):
    constant = torch.ones(3)
    a = x + constant
    constant.mul_(2)
    return a


@pytest.mark.parametrize(
    "network", [a_tensor_changes_through_its_view, a_constant_changes_after_its_use]
)
def test_a_change_that_a_tape_would_miss_is_refused(network):
    with pytest.raises(RuntimeError, match="cannot follow"):
        Tape(network, torch.zeros(3))


def test_writing_into_part_of_a_tensor_is_refused():
    def writes(x):
        result = torch.zeros(3)
        result[:2] = x
        return result

    with pytest.raises(RuntimeError, match="writes into a tensor"):
        Tape(writes, torch.zeros(2))


def test_a_half_precision_backbone_keeps_the_answer():
    inputs = rough_inputs(2, (8, 32, 48))
    network = shaken(tiny_network("detector"), inputs).requires_grad_(False)
    expected = network(inputs)["fields"]
    found = with_half_precision_backbone(network)(inputs)["fields"]
    assert not torch.equal(found, expected)
    np.testing.assert_allclose(found, expected, atol=0.01)

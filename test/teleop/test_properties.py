"""Whatever mix of inputs arrives, the commands keep to their limits."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from support.teleop_bench import (
    OPEN,
    PERIOD,
    PINCHED,
    TOOL,
    Bench,
    angle_between,
    as_pose,
    distance_between,
    errors_with,
    moved,
)

from ipnet_ros.teleop.inputs import ButtonReport, HandsReport, ToolReport

LOW, HIGH = TOOL.position + np.array([[-0.03, -0.1, -0.1], [0.1, 0.1, 0.03]])
ROUNDING = 1e-6
SMALLEST_GLITCH_M, SMALLEST_GLITCH_RAD = 0.15, 1.0

frames = st.integers(1, 15)
axes = st.sampled_from([*np.eye(3).tolist(), [-1, 0, 0], [0.6, -0.64, -0.48]]).map(np.array)
not_finite = st.sampled_from([np.nan, np.inf, -np.inf])


class CheckedBench(Bench):
    """Checks each command against the inputs alone, knowing nothing of the teleoperator's state."""

    def __init__(self):
        super().__init__(box=(*LOW, *HIGH))
        self.last_target = self.last_opening = None
        self.commanded_at = -np.inf
        self.held_at = -np.inf
        self.reported_tool = TOOL
        self.clear_pinches = []  # since the press
        self.blind_travel = np.zeros(6)

    def give(self, *reports):
        if self.status.startswith("stopped"):
            self.clear_pinches, self.blind_travel = [], np.zeros(6)
        was_following = self.status.startswith("engaged")
        clear_pinch = self._note(reports)

        commands = super().give(*reports)
        is_following = self.status.startswith("engaged")
        if not is_following:
            assert not self.twist.any() and commands.gripper is None
        if commands.pose is not None:
            self._check_arm(commands, was_following, is_following)
            self._check_gripper(commands.gripper, clear_pinch)
            self.commanded_at = self.now
        return commands

    def _note(self, reports):
        """Notes the inputs. Returns the pinch of a clearly seen hand, if they show one."""
        for report in reports:
            if isinstance(report, ButtonReport):
                self.held_at = self.now if report.held else -np.inf
            if isinstance(report, ToolReport) and report.age == 0 and self._is_true(report):
                has_moved = distance_between(self.tool, self.reported_tool) > ROUNDING
                if has_moved or angle_between(self.tool, self.reported_tool) > ROUNDING:
                    self.blind_travel = np.zeros(6)
                self.reported_tool = self.tool
            if isinstance(report, HandsReport) and report.hands:
                hand = report.hands[0]
                if hand.confidence >= 0.8 and hand.joint_errors[[4, 8]].max() <= 0.012:
                    self.clear_pinches.append(hand.pinch)
                    return hand.pinch
        return None

    def _is_true(self, report):
        same_position = np.array_equal(report.position, self.tool.position)
        return same_position and np.array_equal(report.quaternion, self.tool.rotation.as_quat())

    def _check_arm(self, commands, was_following, is_following):
        target, tool = as_pose(commands.pose), self.reported_tool
        assert (target.position >= LOW - ROUNDING).all()
        assert (target.position <= HIGH + ROUNDING).all()
        assert distance_between(target, tool) <= 0.05 + ROUNDING
        assert angle_between(target, tool) <= 0.3 + ROUNDING
        assert np.linalg.norm(commands.twist[:3]) <= 0.25 + ROUNDING
        assert np.linalg.norm(commands.twist[3:]) <= 1.0 + ROUNDING
        if is_following:
            assert self.now - self.held_at <= 0.25
            seconds = min(self.now - self.commanded_at, 0.1)
            # After a halt, the target sets out from the tool.
            inside = tool._replace(position=np.clip(tool.position, LOW, HIGH))
            start = self.last_target if was_following else inside
            assert distance_between(target, start) <= 0.25 * seconds + ROUNDING
            assert angle_between(target, start) <= 1.0 * seconds + ROUNDING
            self.blind_travel += commands.twist * seconds
            assert np.linalg.norm(self.blind_travel[:3]) <= 0.11
        self.last_target = target

    def _check_gripper(self, opening, clear_pinch):
        if opening is None:
            return
        before = self.last_opening or 0.0
        assert abs(opening - before) <= 2.0 * min(self.now - self.commanded_at, 0.1) + ROUNDING
        if opening > before:
            assert clear_pinch is not None and clear_pinch > min(self.clear_pinches)
            assert opening <= (clear_pinch - 0.03) / 0.06 + ROUNDING
        self.last_opening = opening


class AnyInputs(RuleBasedStateMachine):
    @initialize(arm_follows=st.sampled_from(["pose", "twist"]))
    def start(self, arm_follows):
        self.bench = CheckedBench()
        self.bench.arm_follows = arm_follows
        assert self.bench.engage().status.startswith("engaged")

    def recover(self):
        """Most of what can go wrong needs an engaged robot, so the operator keeps pressing."""
        if self.bench.status.startswith("stopped"):
            self.bench.press()

    @rule(axis=axes, speed=st.sampled_from([0.05, 0.3, 1.5, 9.0]), turns=st.booleans(), n=frames)
    def move(self, axis, speed, turns, n):
        self.recover()
        shift = axis * speed * n * PERIOD
        self.bench.glide(shift, 8 * turns * shift[::-1], n)

    @rule(axis=axes, angle=st.floats(0, np.pi))
    def flip(self, axis, angle):
        self.bench.glide(turn=axis * angle, frames=1)

    @rule(pinch=st.sampled_from([PINCHED, 0.05, OPEN]), n=frames)
    def pinch(self, pinch, n):
        self.bench.change_hand(pinch=pinch).run(n)

    @rule(pinch=st.sampled_from([PINCHED, OPEN]))
    def press_again(self, pinch):
        self.bench.release().change_hand(pinch=pinch).engage().run(3)

    @rule(held=st.sampled_from([True, False, None]), n=frames)
    def set_button(self, held, n):
        self.bench.held = held
        self.bench.run(n)

    @rule(
        changes=st.one_of(
            st.sampled_from([0.0, 0.7, np.nan]).map(lambda value: {"confidence": value}),
            st.builds(
                lambda joints, error: {"joint_errors": errors_with(joints, error)},
                st.sampled_from([[4], [8], [0], range(21)]),
                st.sampled_from([0.015, 0.04, np.nan, np.inf]),
            ),
            not_finite.map(lambda value: {"pinch": value}),
            not_finite.map(lambda value: {"wrist_position": np.full(3, value)}),
            not_finite.map(lambda value: {"wrist_quaternion": np.full(4, value)}),
            st.sampled_from([{"track_id": 8}, {"side": None}, {"side": "left"}]),
        ),
        n=frames,
    )
    def misread_the_hand_as_open(self, changes, n):
        self.recover()
        hand = self.bench.hands[0]
        self.bench.change_hand(**{"pinch": OPEN, **changes}).run(n)
        self.bench.hands = [hand]

    @rule(tip=st.sampled_from([4, 8]), n=frames)
    def hide_a_pinching_fingertip(self, tip, n):
        self.recover()
        self.bench.change_hand(pinch=PINCHED).run(10)
        self.bench.change_hand(pinch=OPEN, joint_errors=errors_with([tip])).run(n)
        self.bench.change_hand(pinch=PINCHED, joint_errors=errors_with())

    @rule(gap=st.sampled_from([[], None]), n=frames)
    def lose_the_hand(self, gap, n):
        hands, self.bench.hands = self.bench.hands, gap
        self.bench.run(n).hands = hands

    @rule(name=st.sampled_from(["button", "tool", "hands"]), age=st.floats(0.3, 9) | not_finite)
    def stamp_wrongly(self, name, age):
        self.recover()
        self.bench.ages[name] = age
        assert self.bench.run().status.startswith("stopped")
        self.bench.ages[name] = 0.0

    @rule(back=st.sampled_from([PERIOD, 1.0]), n=frames)
    def repeat_or_rewind_stamps(self, back, n):
        for _ in range(n):
            self.bench.stamp -= back
            self.bench.run()

    @rule(period=st.sampled_from([0.0, 0.001, 0.12, 0.2, 3.0]))
    def hurry_or_stall(self, period):
        self.bench.run(period=period)

    @rule(axis=axes, n=st.integers(1, 40))
    def freeze_the_tool(self, axis, n):
        self.recover()
        arm_follows, self.bench.arm_follows = self.bench.arm_follows, None
        self.bench.glide(0.04 * axis, frames=2).run(n).arm_follows = arm_follows

    @rule(axis=axes, scale=st.floats(1, 3) | not_finite, turns=st.booleans())
    def report_nonsense_for_the_tool(self, axis, scale, turns):
        self.recover()
        tool = self.bench.tool
        if turns and np.isfinite(scale):
            nonsense = moved(tool, turn=axis * SMALLEST_GLITCH_RAD * scale)
        else:
            nonsense = moved(tool, np.where(axis, scale, 0) * SMALLEST_GLITCH_M)
        self.bench.give(ToolReport(nonsense.position, nonsense.rotation.as_quat()))
        assert self.bench.status.startswith("stopped")


TestAnyInputs = AnyInputs.TestCase
TestAnyInputs.settings = settings(max_examples=25, stateful_step_count=20)

import numpy as np
import pytest

from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.geometry.rotations import degrees_between, turn
from ipnet_ros.geometry.transforms import transform_points
from ipnet_ros.teleop.robot import Renderer, SimulatedRobot, TableObject

CUBE = TableObject("cube", "box", (0.04, 0.04, 0.04), (0.5, 0.1))
GANTRY = """
<mujoco><worldbody>
  <body name="bridge" pos="0.4 0 0.3"><joint name="x" type="slide" axis="1 0 0" range="-0.2 0.2"/>
    <geom type="capsule" size="0.01 0.05"/>
    <body name="head"><joint name="z" type="slide" axis="0 0 1" range="-0.2 0.2"/>
      <geom size="0.02"/>
      <body pos="0 0.05 0"><joint name="jaw" type="slide" axis="0 1 0"/><geom size="0.02"/></body>
</body></body></worldbody>
<actuator>
  <position joint="x" kp="500" kv="30"/><position joint="z" kp="500" kv="30"/>
  <position name="grip" joint="jaw" kp="50" kv="3" ctrlrange="0 0.03"/>
</actuator></mujoco>
"""


def move(robot, position, seconds=1.0):
    pose = robot.tool_pose
    for waypoint in np.linspace(pose[:3, 3], position, 30):
        pose[:3, 3] = waypoint
        robot.command(pose)
        robot.advance(seconds / 30)
    robot.advance(0.4)


def gantry(folder, entries="tool: head\ngripper: grip", mjcf=GANTRY):
    (folder / "gantry.xml").write_text(mjcf)
    (folder / "gantry.yaml").write_text(f"mjcf: gantry.xml\n{entries}\n")
    return SimulatedRobot(folder / "gantry.yaml", objects=[])


@pytest.mark.parametrize("name", ["panda", "panda_allegro"])
def test_the_tool_rests_pointing_down_and_goes_where_it_is_told(name):
    robot = SimulatedRobot(name)
    home = robot.tool_pose
    robot.advance(1.0)
    np.testing.assert_allclose(robot.tool_pose, home, atol=1e-3)
    assert home[2, 0] < -0.99
    target = home.copy()
    target[:3] = np.column_stack([turn(2, 0.4) @ home[:3, :3], (0.55, 0.15, 0.3)])
    robot.command(target)
    robot.advance(1.5)
    np.testing.assert_allclose(robot.tool_pose[:3, 3], target[:3, 3], atol=1e-3)
    assert degrees_between(robot.tool_pose[:3, :3], target[:3, :3]) < 0.5


@pytest.mark.parametrize(("opening", "height"), [(0.0, 0.2), (1.0, 0.02)])
def test_only_a_closed_gripper_lifts_a_cube(opening, height):
    robot = SimulatedRobot("panda", [CUBE])
    move(robot, (0.5, 0.1, 0.15))
    move(robot, (0.5, 0.1, 0.02))
    robot.command(gripper=opening)
    robot.advance(0.5)
    move(robot, (0.5, 0.1, 0.2))
    robot.advance(3.0)
    assert robot.body_pose("cube")[2, 3] == pytest.approx(height, abs=0.003)
    holders = {"table"} if opening else {"panda_leftfinger", "panda_rightfinger"}
    assert robot.touching("cube") == holders


def test_reachability_is_found_without_moving_the_robot():
    robot = SimulatedRobot("panda")
    home, near, far = (robot.tool_pose for _ in range(3))
    near[:3, 3], far[:3, 3] = (0.3, -0.3, 0.1), (1.2, 0.0, 0.3)
    assert robot.reachable([near, far]).tolist() == [True, False]
    robot.advance(0.2)
    np.testing.assert_allclose(robot.tool_pose, home, atol=1e-3)
    robot.reset(near)
    np.testing.assert_allclose(robot.tool_pose, near, atol=0.02)
    with pytest.raises(InputError, match="cannot reach"):
        robot.reset(far)


def test_meshes_and_poses_put_the_cube_on_the_table_with_its_faces_outwards():
    robot = SimulatedRobot("panda_allegro", [CUBE])
    poses = robot.body_poses()
    assert {mesh.body for mesh in robot.meshes} <= set(poses)
    (cube,) = (mesh for mesh in robot.meshes if mesh.body == "cube")
    corners = transform_points(poses["cube"], cube.vertices)
    np.testing.assert_allclose(corners.min(axis=0), (0.48, 0.08, 0), atol=1e-9)
    assert np.linalg.det(cube.vertices[cube.faces]).sum() / 6 == pytest.approx(0.04**3)


def test_the_picture_shows_the_red_cube():
    def red_pixels(objects):
        renderer = Renderer(SimulatedRobot("panda", objects), 160, 120)
        red, green, _ = renderer.render().astype(int).T
        renderer.close()
        return (red > 2 * green + 20).sum()

    assert red_pixels([]) == 0 < red_pixels([CUBE])


def test_another_mjcf_works_given_its_tool_and_gripper(tmp_path):
    robot = gantry(tmp_path)
    robot.command(gripper=0.5)
    move(robot, (0.5, 0.0, 0.2))
    assert robot.joints == pytest.approx({"x": 0.1, "z": -0.1, "jaw": 0.015}, abs=1e-3)


@pytest.mark.parametrize(
    ("entries", "mjcf", "cause"),
    [
        ("tool: hand", GANTRY, "no site or body 'hand'; it has bridge, head"),
        ("tool: head\ngripper: jaw", GANTRY, "no actuator 'jaw'"),
        ("tool: head\njoints: [x]", GANTRY, "has no joints; it takes"),
        ("tool: head\nteleop: {speed: 1}", GANTRY, "has no speed"),
        ("tool: head\nversion: 2", GANTRY, "update ipnet_ros"),
        ("", GANTRY, "must give mjcf"),
        ("tool: head", "<mujoco>", "MuJoCo cannot use"),
        (
            "tool: head",
            GANTRY.replace('<position joint="z" kp="500" kv="30"/>', '<motor joint="z"/>'),
            "no position actuator on z",
        ),
    ],
)
def test_a_wrong_description_names_the_cause(tmp_path, entries, mjcf, cause):
    with pytest.raises(OptionError, match=cause):
        gantry(tmp_path, entries, mjcf)

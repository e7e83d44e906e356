"""Replays an episode on the simulated robot, in the browser's viewer. It needs two extras."""

import numpy as np

from ipnet_ros.outputs.demonstrations.embodiment import poses_of
from ipnet_ros.outputs.demonstrations.episodes import Episode
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.robot import as_the_robot_holds, replay
from ipnet_ros.outputs.demonstrations.tool_path import CLOSED
from ipnet_ros.outputs.viewer import Viewer
from ipnet_ros.teleop.robot import SimulatedRobot, TableObject

_BLOCK_SIDE_M = 0.04
_HIGHEST_BLOCK_M = 0.2


def replay_in_viewer(episode: Episode, names: list[str], options: DemonstrationOptions) -> Viewer:
    """Returns a viewer that has the whole replay. `names` are those of the episode's states.

    Of two hands, the right is shown. A block stands in for what it grasps first.
    """
    tool = episode.tools[-1]
    poses, grippers = poses_of(tool), tool[:, -1]
    robot = SimulatedRobot(options.robot or "panda", _stand_in(poses, grippers))
    columns = dict(zip(names, episode.states.T, strict=True))
    fingers = {name: columns[name] for name in robot.joints.keys() & columns.keys()}
    fingers = {name: each for name, each in fingers.items() if name not in robot.arm_joints}
    viewer = Viewer(recording=True, robot=robot)
    try:
        for step in replay(
            robot, as_the_robot_holds(robot, poses), grippers, fingers, options.rate
        ):
            grip = "closed" if grippers[step] == CLOSED else "open"
            viewer.show(stamp=step / options.rate, status=f"{options.task}: {grip}")
    except BaseException:
        viewer.close()
        raise
    return viewer


def _stand_in(poses: np.ndarray, grippers: np.ndarray) -> list[TableObject]:
    for step in np.flatnonzero(np.diff(grippers) < 0)[:1]:
        x, y, z = poses[step + 1, :3, 3]
        closing_x, closing_y, _ = poses[step + 1, :3, 1]
        if 0 < z < _HIGHEST_BLOCK_M:
            size = (_BLOCK_SIDE_M, _BLOCK_SIDE_M, z + _BLOCK_SIDE_M / 4)
            return [TableObject("block", "box", size, (x, y), np.arctan2(closing_y, closing_x))]
    return []

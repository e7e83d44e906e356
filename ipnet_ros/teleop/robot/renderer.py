"""Pictures of a simulated robot, made without a screen."""

import os
import sys
from typing import Any

import cv2
import mujoco
import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop.robot.simulated_robot import SimulatedRobot

_MOST_GEOMS = 2000
_SHADOW_PIXELS = 1024


class Renderer:
    """Draws a robot from a fixed `camera`, which is MuJoCo's `MjvCamera`. Close it after use."""

    def __init__(self, robot: SimulatedRobot, width: int = 640, height: int = 480) -> None:
        self._robot = robot
        self.camera = mujoco.MjvCamera()
        self.camera.lookat = (0.42, 0.0, 0.2)
        self.camera.distance, self.camera.azimuth, self.camera.elevation = 0.95, 140.0, -18.0

        visual = robot.model.vis
        visual.global_.offwidth, visual.global_.offheight = width, height
        visual.quality.shadowsize = _SHADOW_PIXELS
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._scene = mujoco.MjvScene(robot.model, _MOST_GEOMS)
        self._options = mujoco.MjvOption()
        self._options.sitegroup = 0
        self._gl = _open_gl(width, height)
        self._context = mujoco.MjrContext(robot.model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def render(self) -> np.ndarray:
        """The robot as it is now: (height, width, 3) uint8, red first."""
        robot, everything = self._robot, mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            robot.model, robot.data, self._options, None, self.camera, everything, self._scene
        )
        self._gl.make_current()
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        image = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_readPixels(image, None, self._viewport, self._context)
        return np.ascontiguousarray(image[::-1])

    def beside(self, picture: np.ndarray | None, caption: str = "") -> np.ndarray:
        """The robot with a caption, to the right of `picture` if there is one. Both are BGR."""
        robot = cv2.cvtColor(self.render(), cv2.COLOR_RGB2BGR)
        height, width = robot.shape[:2]
        origin, font = (width // 50, height - height // 30), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(robot, caption, origin, font, width / 1400, (255, 255, 255), 1, cv2.LINE_AA)
        if picture is None:
            return robot
        scaled_width = round(picture.shape[1] * height / picture.shape[0])
        return np.hstack(
            [cv2.resize(picture, (scaled_width, height), interpolation=cv2.INTER_AREA), robot]
        )

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()


def _open_gl(width: int, height: int) -> Any:
    """A current OpenGL context. On Linux it is EGL's, unless MUJOCO_GL asks for another."""
    try:
        if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
            from mujoco.egl import GLContext
        else:
            from mujoco import GLContext
        context = GLContext(width, height)
        context.make_current()
    except Exception as error:  # PyOpenGL raises many kinds when a library is missing.
        raise OptionError(
            f"drawing the robot needs OpenGL ({' '.join(str(error).split())}). "
            "On Ubuntu, run: sudo apt install libegl1 libgl1-mesa-dri"
        ) from error
    return context

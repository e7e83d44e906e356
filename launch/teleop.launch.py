"""Turns tracked hands into robot commands. hand_pose.launch.py includes this when it is given `retarget`."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

# Each is a parameter of the node, and overrides the parameter file when it is given.
PARAMETERS = {
    "retarget": (str, "a dex-retargeting config: a file, or a name such as leap_hand_right"),
    "urdf_dir": (str, "the folder that the config's urdf_path starts from"),
    "operator_side": (str, "auto, left or right"),
    "joy_button": (int, "the dead man's button on joy; without it, teleop/enable is the switch"),
    "use_sim_time": (bool, "follow /clock"),
}
ARGUMENTS = {
    "teleop_params_file": (
        str(Path(__file__).parents[1] / "config" / "teleop.yaml"),
        "the node's parameters",
    ),
    "namespace": ("", "the node's namespace"),
}


def actions(context):
    def given(name):
        return LaunchConfiguration(name).perform(context)

    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given(name)
    }
    # launch_ros passes over a missing file with a warning, which would lose the robot's limits without a stop.
    parameters = [
        str(Path(given("teleop_params_file")).expanduser().resolve(strict=True)),
        overrides,
    ]
    namespace = given("namespace").strip("/") or None
    common = {
        "package": "ipnet_ros",
        "namespace": namespace,
        "output": "screen",
        "on_exit": Shutdown(),
    }
    return [Node(executable="teleop_node", parameters=parameters, **common)]


def generate_launch_description():
    defaults = {
        name: ("", description) for name, (_, description) in PARAMETERS.items()
    } | ARGUMENTS
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=value, description=d)
                for name, (value, d) in defaults.items()
            ),
            OpaqueFunction(function=actions),
        ]
    )

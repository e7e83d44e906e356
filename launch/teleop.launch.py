"""Turns tracked hands into robot commands. hand_pose.launch.py includes this file."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

DEFAULT_PARAMS_FILE = Path(__file__).parents[1] / "config" / "teleop.yaml"

# Each is a parameter of the node, and overrides the parameter file when it is given.
PARAMETERS = {
    "retarget": (str, "a dex-retargeting config: a file, or a name like leap_hand_right_dexpilot"),
    "urdf_dir": (str, "the folder that the config's urdf_path starts from"),
    "operator_side": (str, "auto, left or right"),
    "joy_button": (int, "the dead man's button on joy; without it, teleop/enable is the switch"),
    "robot": (str, "panda, panda_allegro or a YAML file: a simulated robot to start and drive"),
    "use_sim_time": (bool, "follow /clock"),
}
# Each renames one of the node's topics, which `ros2 launch` has no other way to do.
TOPICS = {
    "hands_topic": ("hands", "the tracker's HandArray"),
    "enable_topic": ("teleop/enable", "the dead man's switch as a Bool"),
    "grip_topic": ("teleop/grip", "the grip's button as a Bool, for grip_input: button"),
    "joy_topic": ("joy", "the joystick, for joy_button"),
    "tool_pose_topic": ("teleop/tool_pose", "the tool's measured PoseStamped"),
    "joint_states_topic": ("joint_states", "the measured joints of the gripper or the robot hand"),
    "pose_topic": ("teleop/pose", "the arm's target"),
    "twist_topic": ("teleop/twist", "the arm's velocity"),
    "gripper_topic": ("teleop/gripper", "the gripper's opening, from 0 to 1"),
    "gripper_command_topic": ("teleop/gripper_command", "the gripper's forward controller"),
    "fingers_topic": ("teleop/fingers", "the robot hand's joint commands"),
}
OTHER_ARGUMENTS = {
    "teleop_params_file": ("", "your copy of config/teleop.yaml"),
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
    # launch_ros only warns of a missing file, and the robot would then run without its limits.
    params_file = Path(given("teleop_params_file") or DEFAULT_PARAMS_FILE)
    params_file = params_file.expanduser().resolve(strict=True)
    common = {
        "package": "ipnet_ros",
        "namespace": given("namespace").strip("/") or None,
        "remappings": [(topic, given(name)) for name, (topic, _) in TOPICS.items()],
        "output": "screen",
        "on_exit": Shutdown(),
    }
    nodes = [Node(executable="teleop_node", parameters=[str(params_file), overrides], **common)]
    if given("robot"):
        shared = {name: overrides[name] for name in ("robot", "use_sim_time") if given(name)}
        nodes.append(Node(executable="simulated_robot_node", parameters=[shared], **common))
    return nodes


def generate_launch_description():
    parameters = {name: ("", description) for name, (_, description) in PARAMETERS.items()}
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in (parameters | TOPICS | OTHER_ARGUMENTS).items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=actions)])

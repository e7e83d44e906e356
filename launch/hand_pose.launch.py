"""Tracks hands in a depth camera's images. `--show-args` lists the choices."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

SHARE = Path(__file__).parents[1]

# Each is a parameter of the node, and overrides the parameter file when it is given.
PARAMETERS = {
    "camera": (
        str,
        "auto, realsense, azure_kinect, orbbec, zed, oak, gazebo, or sim for a simulated camera",
    ),
    "depth_topic": (str, "an Image or compressedDepth topic, for any other camera"),
    "camera_info_topic": (str, "needed only where it is not beside the depth topic"),
    "frame_id": (str, "the camera's optical frame, for images that name a body frame"),
    "target_frame": (str, "the frame to publish hands in, such as base_link"),
    "transforms": (str, "the cameras' poses, from `ipnet calibrate`"),
    "max_hands": (int, "how many hands to follow"),
    "side": (str, "any, left or right"),
    "device": (str, "auto, cpu or cuda"),
    "estimator": (str, "auto, ipnet or keypoint_transformer"),
    "object": (str, "a YCB object, such as mug, whose pose to publish while it is seen"),
    "weights": (str, "a weights file to use instead of the shipped one"),
    "mano_path": (str, "your MANO_RIGHT.pkl, or the folder or zip that it came in"),
    "use_sim_time": (bool, "follow /clock"),
}
# The same, for parameters that are lists. Commas part their names.
LISTS = {
    "depth_topics": "several cameras' depth topics, as in /left/depth/image,/right/depth/image",
    "excluded_frames": "TF frames around which no hand is followed, as in tool0,wrist_3_link",
}
ARGUMENTS = {
    "params_file": (str(SHARE / "config" / "hand_pose.yaml"), "the node's parameters"),
    "namespace": ("", "the nodes' namespace, under which the camera is looked for too"),
    "rviz": ("", "true or false: show the hands in RViz; by default only with robot"),
    "robot": ("", "panda, panda_allegro or a YAML file: a simulated robot to teleoperate"),
    "retarget": ("", "a dex-retargeting config; also starts teleoperation"),
    "urdf_dir": ("", "the folder of the robot hand's URDF, for retarget"),
    "teleop_params_file": (
        "",
        "your copy of config/teleop.yaml; also starts teleoperation, "
        "which takes all the arguments of teleop.launch.py",
    ),
}


def actions(context):
    def given(name):
        return LaunchConfiguration(name).perform(context)

    namespace = given("namespace").strip("/")
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given(name)
    }
    for name in filter(given, LISTS):
        names = [each.strip(" '\"") for each in given(name).strip("[] ").split(",")]
        overrides[name] = ParameterValue(names, value_type=list[str])
    common = {"namespace": namespace or None, "output": "screen"}
    # launch_ros only warns of a missing file, and the node would then run without its workspace.
    parameters = [str(Path(given("params_file")).expanduser().resolve(strict=True)), overrides]
    yield Node(
        package="ipnet_ros",
        executable="hand_pose_node",
        parameters=parameters,
        on_exit=Shutdown(),
        **common,
    )
    if given("camera") == "sim":
        shown = [{"script": "handover", "object": overrides["object"]}] if given("object") else []
        yield Node(
            package="ipnet_ros", executable="simulated_camera_node", parameters=shown, **common
        )
    rviz_config = "simulated_robot.rviz" if given("robot") else "hand_pose.rviz"
    yield Node(
        package="rviz2",
        executable="rviz2",
        arguments=[
            "-d",
            str(SHARE / "config" / rviz_config),
            "-f",
            f"{namespace}/hand_pose_view".lstrip("/"),
        ],
        parameters=[{"use_sim_time": overrides.get("use_sim_time", False)}],
        condition=IfCondition(given("rviz") or str(bool(given("robot")))),
        **common,
    )
    if given("robot") or given("retarget") or given("teleop_params_file"):
        yield IncludeLaunchDescription(
            PythonLaunchDescriptionSource(str(SHARE / "launch" / "teleop.launch.py"))
        )


def generate_launch_description():
    parameters = {name: ("", description) for name, (_, description) in PARAMETERS.items()}
    parameters |= {name: ("", description) for name, description in LISTS.items()}
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in (parameters | ARGUMENTS).items()
    ]
    start_nodes = OpaqueFunction(function=lambda context: list(actions(context)))
    return LaunchDescription([*arguments, start_nodes])

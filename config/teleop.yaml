# hand_teleop's parameters at their defaults. Copy it, and pass your copy as teleop_params_file:=.
# The lists are empty by default, and are shown as examples. ROS needs a decimal point in each of
# a list's numbers.
/**:
  ros__parameters:
    # The operator's hand. auto is right, unless the name in retarget says left.
    operator_side: "auto"
    # The dead man's button on joy; -1 listens to teleop/enable instead.
    joy_button: -1
    # Seconds without the button's message before a stop.
    button_timeout: 0.25
    # Seconds without a new frame before a stop.
    tracker_timeout: 0.25
    # Seconds for which the robot's pose and joints are fresh.
    robot_timeout: 0.25
    # Seconds for which a lost hand only pauses the robot.
    max_gap: 0.2
    # Seconds by which an input's stamp may differ from now.
    max_age: 0.25
    # The robot pauses while the hand's confidence is lower.
    min_confidence: 0.8
    # A grip holds while its keypoints' expected error is over this many metres.
    max_joint_error: 0.012
    # The camera's rotation in the tool pose's frame, as x, y, z, w. Empty takes it from TF.
    # base_from_camera: [-0.5, 0.5, -0.5, 0.5]
    # With retarget, drive the arm too, even though base_from_camera is empty.
    arm_with_fingers: false
    # Metres of tool motion for a metre of wrist motion.
    scale: 1.0
    # The point that the tool moves with. grasp is between the thumb and the index fingertip.
    follow: "wrist"
    # Keep the tool's orientation.
    position_only: false
    # The target stays within min x, y, z, max x, y, z of the tool pose's frame.
    # box: [0.2, -0.3, 0.1, 0.6, 0.3, 0.5]
    # The target's speed limit, in m/s.
    max_speed: 0.25
    # The target's turning limit, in rad/s.
    max_turn_rate: 1.0
    # Metres by which the target may lead the tool.
    max_lead: 0.05
    # Radians by which the target may lead the tool.
    max_lead_angle: 0.3
    # The twist is this many times the lead, per second.
    twist_gain: 5.0
    # What closes the grip: the hand, or a button.
    grip_input: "hand"
    # The grip's button on joy; -1 listens to teleop/grip instead.
    joy_grip_button: -1
    # The pinch distance that gives opening 0, in metres.
    gripper_closed: 0.03
    # The pinch distance that gives opening 1, in metres.
    gripper_open: 0.09
    # The opening's speed limit, in strokes a second.
    max_gripper_speed: 2.0
    # The gripper joint's position when closed, then when open, for teleop/gripper_command.
    # gripper_positions: [0.0, 0.04]
    # The gripper's joint in joint_states. Empty means that it is not measured.
    gripper_joint: ""
    # A dex-retargeting config: a file, or a name such as leap_hand_right. Empty is none.
    retarget: ""
    # The folder that the config's urdf_path starts from; by default the config's own.
    urdf_dir: ""
    # The type of teleop/fingers.
    finger_message: "JointState"
    # The URDF's joints to send, in order; by default all that are driven.
    # joint_names: ["index_base", "thumb_base"]
    # The driver's name for each, where it is not the URDF's.
    # driver_joint_names: ["motor_0", "motor_1"]
    # 1 or -1 for each: the driver gets sign x angle + offset.
    # joint_signs: [1.0, -1.0]
    # The driver's position of each at the URDF's zero.
    # joint_offsets: [3.14, 3.14]
    # Lower limits in the driver's terms; the URDF's hold as well.
    # joint_lower: [3.0, 2.0]
    # Upper limits in the driver's terms; the URDF's hold as well.
    # joint_upper: [4.5, 3.2]
    # Where the joints start, in the driver's terms, if it reports none.
    # joint_home: [3.14, 3.14]
    # The joints' speed limit, in rad/s; the URDF's holds too.
    max_joint_speed: 2.0
    # Metres by which each fingertip aims inside the operator's grip.
    squeeze: 0.02

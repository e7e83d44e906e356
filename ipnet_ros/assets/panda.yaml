# A Franka Panda with its parallel gripper.
version: 1
mjcf: panda.zip
tool: tool
gripper: gripper
teleop:
  gripper_joint: panda_finger_joint1
  gripper_positions: [0.0, 0.04]

# A Franka Panda with a right Allegro hand.
version: 1
mjcf: panda_allegro.zip
tool: tool
teleop:
  retarget: allegro_hand_right.yml
  arm_with_fingers: true

"""From a tracked hand to robot commands: plain logic, without ROS."""

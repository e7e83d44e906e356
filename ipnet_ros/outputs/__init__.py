"""Where tracked hands go: ROS messages, tables, bags and video."""

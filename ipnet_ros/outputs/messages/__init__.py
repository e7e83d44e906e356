"""ROS messages as bytes, made without ROS."""

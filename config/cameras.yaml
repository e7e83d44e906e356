# How each driver's depth topic ends, whatever name or namespace the camera was given.
# Encoding, units, lens and QoS are read from the messages, so a preset needs nothing else.
realsense: depth/image_rect_raw
azure_kinect: depth/image_raw
orbbec: depth/image_raw
zed: depth/depth_registered
oak: stereo/image_raw
gazebo: depth_image
sim: depth/image

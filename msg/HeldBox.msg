# The box around what one hand holds, as far as the depth image and the fingers show it.

# The hand's.
uint32 track_id

# The box's centre and axes, in the frame of the HeldBoxArray's header.
geometry_msgs/Pose pose

# Metres along those axes, longest first.
geometry_msgs/Vector3 size

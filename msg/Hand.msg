# One hand. Metres, radians and seconds, in the frame of the HandArray's header unless a field says otherwise.

# Indices into joints, rotations, joint_errors and keypoints (MediaPipe's order).
uint8 WRIST=0
uint8 THUMB_CMC=1
uint8 THUMB_MCP=2
uint8 THUMB_IP=3
uint8 THUMB_TIP=4
uint8 INDEX_MCP=5
uint8 INDEX_PIP=6
uint8 INDEX_DIP=7
uint8 INDEX_TIP=8
uint8 MIDDLE_MCP=9
uint8 MIDDLE_PIP=10
uint8 MIDDLE_DIP=11
uint8 MIDDLE_TIP=12
uint8 RING_MCP=13
uint8 RING_PIP=14
uint8 RING_DIP=15
uint8 RING_TIP=16
uint8 LITTLE_MCP=17
uint8 LITTLE_PIP=18
uint8 LITTLE_DIP=19
uint8 LITTLE_TIP=20

# Stays the same while the hand is followed, and is never reused by the process.
uint32 track_id

# "left" or "right", the person's own. It may still change while side_is_sure is false.
string side
bool side_is_sure

# 0 to 1.
float64 confidence

geometry_msgs/Point[21] joints

# x along the bone towards the tip, z out of the back of the hand. Signs are continuous along a track.
geometry_msgs/Quaternion[21] rotations

# Each joint's expected error; large for hidden joints.
float64[21] joint_errors

# Anatomical joint angles.
string[] angle_names
float64[] angles

# The joints as dex-retargeting takes them: origin at the wrist, z towards the middle knuckle, x out of the palm.
geometry_msgs/Point[21] keypoints

# The distance from thumb tip to index tip, and whether they pinch (with hysteresis).
float64 pinch
bool pinching

# For a parallel gripper that imitates the hand: x towards the object, y along the closing direction.
geometry_msgs/Pose grasp_pose

geometry_msgs/Twist wrist_velocity

# x, y, z of each vertex, and three vertex indices for each triangle. Empty unless include_mesh is set.
float32[] mesh_vertices
uint32[] mesh_faces

# 48 axis-angle values (global orientation first), 10 betas and a translation. Empty without MANO.
float64[] mano_pose
float64[] mano_shape
float64[] mano_translation

# What the hands hold in one depth image. A hand has no box if the image shows nothing in it.

# The depth image's stamp, and the hands' frame.
std_msgs/Header header

HeldBox[] boxes

# The hands in one depth image, oldest track first. Empty when there is no hand.

# The depth image's stamp and frame.
std_msgs/Header header

Hand[] hands

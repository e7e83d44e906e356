# The grips of the hands in one HandArray, in the same order and with the same header.

std_msgs/Header header

Grip[] grips

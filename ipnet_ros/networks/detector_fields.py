"""What the detector says in each cell about the hand there, as channels of its `fields` output."""

OFFSET = slice(0, 2)  # from the cell's middle to the hand's centre, in cells
DEPTH = slice(2, 3)  # how far the centre is behind the cell's nearest surface, in units of 0.1 m
DIRECTION = slice(3, 5)  # from wrist to knuckles, in the image; shorter along the line of sight
IS_RIGHT = slice(5, 6)  # log odds
TARGET_COUNT = 6
# The logarithm of DEPTH's expected error. Only a detector with `depth_votes` has this channel.
DEPTH_ERROR = slice(6, 7)

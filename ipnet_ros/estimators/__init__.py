"""A frame and regions in, observations of hands out."""

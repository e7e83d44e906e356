"""Depth images, intrinsics and the views cut from them."""

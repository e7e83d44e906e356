"""Hands followed from frame to frame."""

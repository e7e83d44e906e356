"""Measuring the tracker against the simulator's truth."""

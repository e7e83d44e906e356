"""Poses of simulated hands: free, gripping and touching each other."""

"""How simulated hands move over time."""

"""One training loop, and a task for each network."""

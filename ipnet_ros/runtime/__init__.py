"""The weights file, and a network made fast on a CPU or a GPU."""

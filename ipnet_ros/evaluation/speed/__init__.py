"""Time and memory, as `ipnet benchmark` measures them."""

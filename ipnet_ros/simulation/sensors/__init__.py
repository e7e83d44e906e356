"""What depth cameras and their drivers do to a clean image."""

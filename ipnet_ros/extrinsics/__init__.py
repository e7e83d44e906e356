"""Where the cameras are, measured with a hand as the only target."""

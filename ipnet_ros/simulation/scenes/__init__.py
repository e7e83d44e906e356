"""People, furniture, objects and robots, and how they are rendered."""

"""Other agents to measure against."""

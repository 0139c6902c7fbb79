"""Case-based reasoning. Start with agent.py, which calls the rest in the order of the method."""

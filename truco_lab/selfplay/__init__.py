"""Agents that learn by play."""

"""Simple players, the yardstick agents and the simulated stand-in."""

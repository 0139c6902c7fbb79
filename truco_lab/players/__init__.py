"""The random and scripted players, and the simulated stand-in for the human hands."""

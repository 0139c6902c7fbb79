"""Studies with people: the same positions for everyone, and strength from few matches."""

"""The game: its rules, what a player may know, his odds, and what an agent is."""

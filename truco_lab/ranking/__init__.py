"""How good a scheme is, and where it loses."""

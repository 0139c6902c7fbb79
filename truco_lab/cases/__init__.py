"""The hand log, its replay into decisions, and their labels of deception."""

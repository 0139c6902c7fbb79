"""Plumbing that knows nothing of Truco: checks, seeds, compiling, workers and intervals."""

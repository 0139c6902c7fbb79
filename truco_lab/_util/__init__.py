"""Plumbing that knows nothing of Truco: compilation, seeds, workers and files."""

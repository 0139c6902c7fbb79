"""Duplicate matches, tournaments and their statistics."""

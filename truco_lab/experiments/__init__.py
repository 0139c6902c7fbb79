"""Duels, rates, experiments with their intervals, and the comparisons built on them."""

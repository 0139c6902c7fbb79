"""Experiments: replicates, their intervals, and the comparisons of schemes and of experts built on them."""

"""Data loading and the comparison of clustering schemes."""

"""Fixed points to measure agents against. Nothing else in the package depends on them."""

"""Finding the authors' files, fetching them on request, or standing in for them."""

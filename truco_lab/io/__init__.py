"""Files: hand logs and their merging, journals, and the authors' formats."""

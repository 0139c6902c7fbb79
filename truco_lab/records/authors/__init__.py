"""The two files that the paper's authors published."""

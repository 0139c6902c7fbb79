"""Case bases, retrieval, clustering, reuse and the case-based agent."""

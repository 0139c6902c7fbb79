"""Active learning: triggers, experts, retention and the review loop."""

"""The paper's experiments, the verdicts on its claims and the report."""

"""Plots, cards and screens."""

# The command line needs these before anything slow is imported.
AGENT_NAMES = (
    *("NPS", "PVS", "PVCS", "PVCNPS", "random", "scripted"),
    *("sartre", "search", "cfr", "foresight", "tuned", "balanced", "exploiter"),
    *(f"authors-{policy}{base}" for base in ("", "-active") for policy in ("NPS", "PVS", "PVCS", "PVCNPS")),
)

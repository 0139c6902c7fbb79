"""The names of the lab's own agents, which the command line needs before anything slow is imported."""

AGENT_NAMES = (
    *("NPS", "PVS", "PVCS", "PVCNPS", "random", "scripted"),
    *("sartre", "search", "cfr", "foresight", "tuned", "balanced", "exploiter"),
)

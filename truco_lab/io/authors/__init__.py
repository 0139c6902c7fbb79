"""The formats of the paper's authors: their table of hands, and the expert's log."""

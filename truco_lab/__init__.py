"""A workbench for case-based reasoning, active learning and deception in Truco.

The names below are the whole public interface. Each is imported on first use, so that the command line starts at once.
"""

import lazy_loader

__version__ = "0.5.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

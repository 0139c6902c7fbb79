"""One hash of the package's sources. Whatever is cached on disk is kept under it, so an edit never leaves it stale."""

import hashlib
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SOURCE_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()[:16]

"""Writing a file so that a failure loses nothing."""

import shutil
import tempfile
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """The file holds either what it held before or the whole content."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".convexlin-") as folder:
        temporary = Path(folder) / path.name
        temporary.write_bytes(content)
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)

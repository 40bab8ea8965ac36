"""The work items that the package launches, found in its source."""

import re
from pathlib import Path

import gpuomics


def launched_in_source():
    sources = "".join(path.read_text() for path in Path(gpuomics.__file__).parent.rglob("*.py"))
    return set(re.findall(r"(?:backend|self)\.launch\(\s*(\w+)", sources))

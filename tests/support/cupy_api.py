"""The names and keywords of the real CuPy, which are all that its stand-in offers.

With CuPy installed, `python -m tests.support.cupy_api` rewrites the list.
"""

import inspect
import re
from pathlib import Path

LIST = Path(__file__).with_suffix(".txt")


def listed():
    """Keywords by name, such as "linalg.solve" or "ndarray.sum"."""
    rows = (line.split() for line in LIST.read_text().splitlines())
    return {name: set(keywords) for name, *keywords in rows}


def real():
    import cupy

    owners = {"": cupy, "linalg.": cupy.linalg, "ndarray.": cupy.ndarray}
    return {
        prefix + name: _keywords(getattr(owner, name), cupy)
        for prefix, owner in owners.items()
        for name in dir(owner)
        if not name.startswith("_") and not inspect.ismodule(getattr(owner, name))
    }


def _keywords(value, cupy):
    if isinstance(value, cupy.ufunc):
        return {"out", "dtype"}
    if isinstance(value, type) or not callable(value):
        return set()
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # compiled: the signature opens the docstring
        signature = (value.__doc__ or "").partition("\n")[0].partition("(")[2]
        return set(re.findall(r"(\w+)(?:: [^=,]+)? ?(?:=|,|\))", signature)) - {
            "self",
            "None",
            "True",
            "False",
        }
    named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    return {parameter.name for parameter in named} - {"self"}


if __name__ == "__main__":
    lines = (" ".join([name, *sorted(keywords)]) for name, keywords in sorted(real().items()))
    LIST.write_text("\n".join(lines) + "\n")

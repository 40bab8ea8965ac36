"""python -m benchmarks.gpu.pack FOLDER --installed FILE: gather what an offline machine lacks.

FILE lists that machine's packages, as `pip freeze` prints them or by name alone. It must have
CuPy and numba-cuda, which are too large to carry. FOLDER gets the other wheels for Linux on x86-64
and, if GPUOMICS_DATA is set, the breast cohort. There, run `python -m benchmarks.gpu --packed
FOLDER`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Callable
from email import message_from_bytes
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 35))]
COHORT = ("tcga_brca/rna.tsv.gz", "tcga_brca/protein.tsv.gz")


def download(folder: Path, python: str, requirement: str) -> list[str]:
    """Put the wheel that CI uses into `folder`, and return its own requirements."""
    with tempfile.TemporaryDirectory() as fresh:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", fresh]
        command += ["--only-binary=:all:", f"--python-version={python}"]
        command += [f"--platform={platform}" for platform in PLATFORMS]
        command += [f"--constraint={ROOT / '.ci/constraints.txt'}", requirement]
        subprocess.run(command, check=True)
        (wheel,) = Path(fresh).iterdir()
        with zipfile.ZipFile(shutil.move(wheel, folder / wheel.name)) as archive:
            (name,) = (n for n in archive.namelist() if n.split("/")[1:] == ["METADATA"])
            return message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])


def fetch_missing(
    wanted: list[str], installed: str, python: str, fetch: Callable[[str], list[str]]
) -> None:
    """Fetch each of `wanted` that the machine lacks or has too old, and then what those need."""
    entries = (entry.partition("==") for entry in installed.replace(",", " ").split())
    versions = {canonicalize_name(name): version for name, _, version in entries}
    machine = {"python_version": python, "python_full_version": f"{python}.0", "extra": ""}
    machine |= {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
    pending = list(wanted)
    while pending:
        needed = Requirement(pending.pop(0))
        name = canonicalize_name(needed.name)
        if needed.marker and not needed.marker.evaluate(machine):
            continue
        if name in versions and (not versions[name] or versions[name] in needed.specifier):
            continue
        versions[name] = ""
        pending += fetch(f"{name}{needed.specifier}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu.pack", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--installed", type=Path, required=True, metavar="FILE")
    parser.add_argument("--python", default="3.12", help="that machine's version (default: 3.12)")
    options = parser.parse_args()
    folder = options.folder
    if any(folder.glob("*.whl")):
        parser.error(f"{folder} already holds wheels, and two versions of one would not install")
    folder.mkdir(parents=True, exist_ok=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["test"]
    fetch = partial(download, folder, options.python)
    fetch_missing(wanted, options.installed.read_text(), options.python, fetch)
    if data := os.environ.get("GPUOMICS_DATA"):
        for name in COHORT:
            (folder / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(Path(data, name), folder / "data" / name)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(f"{folder}: {len(list(folder.glob('*.whl')))} wheels, {size / 2**20:.0f} MiB in all")


if __name__ == "__main__":
    main()

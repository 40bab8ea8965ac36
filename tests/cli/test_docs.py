"""The manual's examples run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import gpuomics as go
from tests.support.commands import gpuomics

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/proteome.md", "docs/scaling.md"])
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(sh|python|yaml)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    for language, code in blocks:
        Path("example").write_text(code)
        if language == "python":
            subprocess.run([sys.executable, "example"], check=True)
        elif language == "yaml":
            assert gpuomics("run", "example") == 0
        for line in re.findall(r"^gpuomics (.*)", code, re.MULTILINE):
            assert gpuomics(*shlex.split(line, comments=True)) == 0


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_every_public_name_exists():
    assert [getattr(go, name).__name__ for name in go.__all__] == go.__all__

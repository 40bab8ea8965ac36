"""The report's main table. The test in a browser needs Chromium on the PATH."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import zlib

import numpy as np
import pandas as pd
import pytest

from gpuomics.results import searchable
from tests.results.test_figure_files import result_with
from tests.support.commands import wait_until

MARKUP = ['<img src=x onerror="document.title=1">', "</script><b>&amp;", "two\nlines"]
NAMES = ["TP53BP1", *MARKUP, *(f"G{number}" for number in range(500)), "TP53"]
TABLE = pd.DataFrame(
    {"p": [np.nan, 1.23456e-300, *np.linspace(0.5, 1, 503)], "<i>n": range(123456, 123961)}, NAMES
)
# The report is in a frame, which this script works as a reader would.
DRIVER = """<iframe srcdoc="%s"></iframe><script>
document.querySelector("iframe").onload = async ({target}) => {
  const page = target.contentDocument, search = page.querySelector("input"), seen = [];
  while (search.disabled) await new Promise((resume) => setTimeout(resume, 20));
  const look = () => seen.push([...page.querySelectorAll("#main-table tbody tr")].map(
    (row) => [...row.cells].map((cell) => cell.textContent)));
  for (const query of ["tp53", "<img", "</" + "script>", "absent", ""]) {
    search.value = query; search.dispatchEvent(new Event("input")); look();
  }
  for (const _ of [1, 2]) { page.querySelectorAll("th button")[1].click(); look(); }
  page.querySelectorAll(".pages button")[1].click(); look();
  seen.push(page.querySelectorAll("img, b, i").length);
  console.log(`SEEN${JSON.stringify(seen)}SEEN`);
};</script>"""


def integers_of(column):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(column.integers)), np.uint8)
    return planes.reshape(4, -1).T.copy().view("<i4").ravel()


def test_numbers_keep_four_digits_and_whole_numbers_keep_all():
    values = np.array([0, -1.23456e-200, 0.99999, 123456789, 3e15, np.inf, -np.inf, np.nan, 12.346])
    column = searchable.pack(pd.DataFrame({"x": values})).columns[1]
    digits, powers = integers_of(column).reshape(2, -1)
    with np.errstate(all="ignore"):
        expected = [0, -1.235e-200, 1, 123456789, 3e15, np.inf, -np.inf, np.nan, 12.35]
        np.testing.assert_allclose(digits * 10.0**powers, expected, rtol=1e-12)


def test_names_stay_text_and_only_the_pages_own_script_may_run():
    page = result_with([], genes=TABLE).report()
    assert page.count("<script") == page.count("</script") == 1
    assert not re.search("<(img|b|i)[ >]", page)
    assert re.search(r"default-src 'none';[^>]* script-src 'sha256-[^' ]+';", page)
    assert "<script" not in result_with([], genes=TABLE).report(searchable=False)


def test_a_table_that_is_too_large_keeps_its_rows_and_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(searchable, "MOST_BYTES", 20_000)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(len(NAMES), 50)), NAMES)
    page = result_with([], genes=wide).report()
    assert len(page) < 35_000
    assert re.search(r"first 505 of 505 rows, and \d+ of 51 columns", page)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_searching_and_sorting_in_a_browser(tmp_path):
    page = tmp_path / "driver.html"
    page.write_text(DRIVER % html.escape(result_with([], genes=TABLE).report()))
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr"]
    log = tmp_path / "log"
    with (
        log.open("w") as file,
        subprocess.Popen(["chromium", *flags, page.as_uri()], stderr=file) as browser,
    ):
        try:
            wait_until(lambda: log.read_text().count("SEEN") >= 2, 90)
        finally:
            browser.terminate()
    seen = json.loads(log.read_text().split("SEEN")[1])
    gene, image, script, absent, unsorted, rising, falling, second_page, elements = seen
    assert gene == [["TP53", "1", "123960"], ["TP53BP1", "-", "123456"]]
    assert image == [[MARKUP[0], "1.235e-300", "123457"]]
    assert [row[0] for row in script] == [MARKUP[1]]
    assert (absent, elements) == ([], 0)
    assert [rows[0][0] for rows in (unsorted, rising, falling, second_page)] == [
        "TP53BP1",
        MARKUP[0],
        "TP53",
        "G485",
    ]

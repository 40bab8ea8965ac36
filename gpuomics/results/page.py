"""The report pages."""

import base64
import hashlib
import json
import math
import re
from pathlib import Path
from typing import Any

import jinja2

from gpuomics.results.searchable import pack
from gpuomics.tables.names import examples


def render(result: Any, files: list[str], searchable: bool) -> str:
    """A `Result` as HTML that needs no other file and no network. All text is escaped."""
    dropped = [
        (kind, len(rows), reason, examples(rows.index, most=5))
        for (kind, reason), rows in result.dropped.table().groupby(["kind", "reason"], sort=False)
    ]
    images = [image_url(result.figures.svg(plot.name)) for plot in result.plots]
    parts = {"figures": list(zip(result.plots, images, result.figure_files(), strict=True))}
    parts |= _main_table(result) if searchable else {}
    template = _template("page.html")
    return template.render(parts, result=result, record=result.record, files=files, dropped=dropped)


def image_url(svg: str) -> str:
    """As the source of an `img`, in which a browser runs no script and fetches nothing."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _main_table(result: Any) -> dict[str, Any]:
    """The page's policy allows one script, which it knows by its hash."""
    names = [name for name in result.tables if name not in (*result.as_parquet, "dropped")]
    if not names or result.tables[names[0]].empty:
        return {}
    script = (Path(__file__).parent / "searchable.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    table = pack(result.tables[names[0]])
    return {"table_name": names[0], "main": table, "script": script, "script_hash": digest}


def render_index(root: Path, sections: dict[str, dict[str, str]]) -> str:
    """The demo's front page. `sections` has, by heading, the command of each folder of `root`."""
    cards = []
    for heading, commands in sections.items():
        for folder, command in commands.items():
            record = json.loads((root / folder / "run.json").read_bytes())
            page = (root / folder / "report.html").read_text("utf-8")
            images = re.findall(r'<img src="(.*?)"', page)[:1]
            if seed := record["options"].get("seed"):
                command += f" --seed {seed}"
            own = {"heading": heading, "folder": folder, "command": command, "images": images}
            cards.append(record | own)
    return _template("index.html").render(cards=cards)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpuomics.results", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "alignment": _alignment}
    return environment.get_template(name)


def _alignment(dtype: Any) -> str:
    return "number" if dtype.kind in "fiu" else "text"


def shown(value: Any) -> str:
    """A value as a reader wants it."""
    value = value.item() if hasattr(value, "item") else value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.3f}" if value == 0 or abs(value) >= 0.01 else f"{value:.2g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value)) or "-"
    return f"{value:,}" if isinstance(value, int) else str(value)

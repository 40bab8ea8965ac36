"""The report pages."""

import json
import math
import re
from pathlib import Path
from typing import Any

import jinja2

from gpuomics.results.drawing import image_url
from gpuomics.tables.names import examples


def render(result: Any, files: list[str]) -> str:
    """A `Result` as HTML that needs no other file and no network. All text is escaped."""
    dropped = [
        (kind, len(rows), reason, examples(rows.index, most=5))
        for (kind, reason), rows in result.dropped.table().groupby(["kind", "reason"], sort=False)
    ]
    template = _template("page.html")
    return template.render(result=result, record=result.record, files=files, dropped=dropped)


def render_index(root: Path, sections: dict[str, dict[str, str]]) -> str:
    """The demo's front page. `sections` has, by heading, the command of each folder of `root`."""
    cards = []
    for heading, commands in sections.items():
        for folder, command in commands.items():
            record = json.loads((root / folder / "run.json").read_bytes())
            page = (root / folder / "report.html").read_text("utf-8")
            images = re.findall(r'<img src="(.*?)"', page)[:1]
            if seed := record["options"]["seed"]:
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
    environment.filters |= {"shown": shown, "image_url": image_url, "alignment": _alignment}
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

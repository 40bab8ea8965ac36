"""The options that choose two classes, for `correlate` and `biomarker`."""

from typing import Annotated

from typer import Option

Case = Annotated[
    str | None,
    Option(metavar="CLASS", help="The class of interest. Needed if the label has over two."),
]
Control = Annotated[
    str | None, Option(metavar="CLASS", help="The class to compare with. By default, all others.")
]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Samples with the same value stay together.")
]

"""One colour for each class, or other named series, in all the figures of a result."""

from collections.abc import Iterable, Sequence
from itertools import count

from gpuomics.results.plots import Plot

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]  # Okabe and Ito's
COLOURS += ["#332288", "#882255", "#999933", "#555555", "#44aa99", "#aa4499"]
MUTED = "#b4b4b4"
_MARKERS = "o^sDv"


class Palette:
    """Names take the colours in text order, so the same classes look alike in every analysis.

    A model's `classes` come first, so that they keep their colours where some of them are absent.
    No other name takes a class's place in the palette, or that of a name in the same figure.
    """

    def __init__(self, plots: Sequence[Plot], classes: Iterable[object] = ()) -> None:
        self.classes = set(map(str, classes))
        together = [self.classes, *(set(plot.series()) for plot in plots)]
        self._places: dict[str, int] = {}
        for names in together:
            others = [self.classes, *(other for other in together if other & names)]
            taken = {self._places.get(name) for other in others for name in other}
            free = (place for place in count() if place not in taken)
            self._places.update(zip(sorted(names - self._places.keys()), free, strict=False))

    def colour(self, name: object) -> str:
        """Grey for a name that no figure counts among its series."""
        place = self._places.get(str(name))
        return MUTED if place is None else COLOURS[place % len(COLOURS)]

    def marker(self, name: object) -> str:
        """The shape of its points, which changes once the colours are used up."""
        return _MARKERS[self._places.get(str(name), 0) // len(COLOURS) % len(_MARKERS)]

"""What was done to a training file is stored with its model, and done to new files too."""

from dataclasses import dataclass, replace

from gpuomics.errors import InputError
from gpuomics.io.matrix.identifiers import IdMap
from gpuomics.io.settings import Loaded, Settings
from gpuomics.tables.logarithms import HIGHEST_LOG, TRANSFORMS, scale_of, take_logarithms
from gpuomics.tables.names import split_site

_INHERITED = ("quantity", "duplicates", "protein_groups", "zeros")
_OPTION = "--scale log, counts, linear or intensities (for one file, --per-file FILE scale=...)"


@dataclass(frozen=True)
class Recipe:
    """It holds JSON values only, and no path."""

    role: str  # the option that named the file
    scale: str | None  # None if the method takes any
    settings: dict[str, str]
    id_pairs: list[list[str]]

    @classmethod
    def of(
        cls, role: str, scale: str | None, loaded: Loaded, settings: Settings, id_map: IdMap
    ) -> "Recipe":
        """Of the identifier map, only what leads to the file's features is kept."""
        settings = replace(settings, quantity=loaded.quantity)
        chosen = {name: getattr(settings, name) for name in _INHERITED if getattr(settings, name)}
        features = set(loaded.matrix.features.tolist())
        if id_map.pairs:  # a site follows its protein
            features |= {split_site(name)[0] for name in features}
        pairs = sorted([old, new] for old, new in id_map.pairs.items() if new in features)
        return cls(role, scale, chosen, pairs)

    def filled(self, settings: Settings) -> Settings:
        """`settings`, with this recipe's choices for those that it leaves open."""
        for name, value in self.settings.items():
            if getattr(settings, name) is None:
                settings = settings.changed(f"{name}={value}")
        return settings


def put_on_scale(
    loaded: Loaded, stated: str | None, wants_log: bool, trained: Recipe | None
) -> str | None:
    """Take logarithms if they are wanted and not there. Returns the scale that the file had."""
    if stated is None and not (trained.scale if trained else wants_log):
        return None
    source, scale = loaded.matrix.source, stated or scale_of(loaded.matrix, loaded.raw_scale)
    if scale == "unclear":
        raise InputError(
            f"{source} looks neither like logarithms (which stay below {HIGHEST_LOG}) nor like "
            f"raw counts or intensities. Say what it holds with {_OPTION}."
        )
    if stated is None and trained and scale != trained.scale:
        raise InputError(
            f"{source} is not on the scale of the training data: it seems to hold {_held(scale)}, "
            f"and the model was trained on {_held(trained.scale)}, {TRANSFORMS[str(trained.scale)]}"
            f". Give the same kind of values, or say what it holds with {_OPTION}."
        )
    if scale != "log":
        loaded.matrix = take_logarithms(loaded.matrix, scale)
        basis = "" if stated else " (if not, use --scale)"
        loaded.notes.append(f"It holds {_held(scale)}{basis}, which were {TRANSFORMS[scale]}.")
    return scale


def _held(scale: str | None) -> str:
    return {"log": "logarithms", "linear": "linear values such as TPM"}.get(
        str(scale), f"raw {scale}"
    )

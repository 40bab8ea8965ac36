"""The one reader: a command's files, read in the light of each other and of its model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.annotations.labels import by_sample, is_cls, read_cls, read_label
from gpuomics.io.annotations.lists import read_name_map, read_names
from gpuomics.io.fixes import SampleFixes
from gpuomics.io.matrix import orientation
from gpuomics.io.matrix.identifiers import IdMap, feature_name, name_features, spreadsheet_dates
from gpuomics.io.matrix.parsing import parse_matrix
from gpuomics.io.matrix.recipe import Recipe, put_on_scale
from gpuomics.io.settings import Loaded, Settings
from gpuomics.io.sources import InMemory, Source, identity
from gpuomics.io.text.table import read_table
from gpuomics.tables.align import match_samples, run_name, run_names
from gpuomics.tables.arrays import to_host
from gpuomics.tables.labels import unknown_as_missing
from gpuomics.tables.matrix import Matrix, refuse_infinities
from gpuomics.tables.names import as_text, examples, require_unique, split_site, with_site
from gpuomics.tables.own_names import is_transposed


@dataclass
class ExpectedInputs:
    """What an analysis is about to read."""

    matrices: Mapping[str, Source] = field(default_factory=dict)  # of the same samples, by role
    labels: tuple[Source, str] | None = None  # with a column of it
    model: Any = None  # that the matrices are meant for
    excluded: Iterable[str] = ()  # classes whose samples will be left out


class Reader:
    """Reads matrices, labels and lists, and remembers all that it noticed and left out."""

    def __init__(
        self,
        settings: Settings | None = None,
        id_map: Source | None = None,
        sample_map: Source | None = None,
        per_file: Iterable[tuple[Source, str]] = (),
    ) -> None:
        self.expected = ExpectedInputs()
        self.on_gpu = False  # whether to decode Parquet there
        self.keeps_sparse = False  # whether a sparse matrix is returned as it is
        self.fixes: SampleFixes | None = None  # for the expected matrices
        self.files: dict[Source, Loaded] = {}
        self.recipes: dict[Source, Recipe] = {}
        self.notes: list[str] = []  # each names its file
        self.say: Callable[[str], None] | None = None  # hears each note as it is made
        self._settings, self._per_file = settings or Settings(), list(per_file)
        self._id_map_path, self._sample_map_path = id_map, sample_map
        self._waiting: dict[Source, Loaded] = {}  # parsed, but not yet asked for
        self._samples: dict[Source, pd.Index] = {}  # of each table that has been read
        self._labels: list[tuple[Source, pd.Series]] = []  # the columns that have been read

    def matrix(self, path: Source, scale: str = "any", *, together: bool = False) -> Matrix:
        """Samples x features. With `scale="log"`, raw values are transformed, or refused.

        An analysis that holds no sample out may have them normalised `together`.
        """
        trained = self._trained(path)
        if trained is None and scale == "any" and self.expected.model is not None:
            trained = Recipe("", None, {}, [])  # fitted in Python, on values as they were given
        settings, id_map = self.settings_for(path), self._id_map
        # Names that a model knows stay as they are, even if they are composite.
        stored = {
            name: name for name in self._model_features.tolist() if "|" in name or "(" in name
        }
        stored |= {pair[0]: pair[1] for pair in (trained.id_pairs if trained else ())}
        id_map = IdMap(stored | id_map.pairs) if stored else id_map
        loaded = self.parsed(path)
        if self._in_rows(path):
            old = loaded.matrix
            loaded.matrix = Matrix(old.values.T, old.features, old.samples, old.source)
            loaded.doubt, side = "", "columns" if isinstance(path, InMemory) else "rows"
            loaded.notes.append(f"Its samples are in {side}, so it was transposed.")
        self._choose_samples(path, loaded)
        role = next((role for role, own in self.expected.matrices.items() if own == path), "")
        if self.fixes is not None and role:
            self.fixes.apply(loaded, role)
        self._drop_labels(path, loaded)
        del self._waiting[path]
        refuse_infinities(loaded.matrix)
        name_features(loaded, settings, id_map)
        if 0 in loaded.matrix.values.shape:
            raise InputError(f"{path} holds no values. {' '.join(loaded.remarks())}".strip())
        joined = self._joined_samples(path, loaded.matrix.samples)
        applied = put_on_scale(loaded, settings, scale, trained, joined, together)
        self.recipes[path] = Recipe.of(role, applied, loaded, settings, id_map)
        self.files[path] = loaded
        for remark in loaded.remarks():
            self.note(path, remark)
        self._meet(path, loaded.matrix.samples)
        return loaded.matrix

    def label(self, path: Source, column: str) -> pd.Series:
        """One column, as text, of a table with a row per sample. Unknown values are left out."""
        known = [name for loaded in self.files.values() for name in loaded.matrix.samples]
        if not known and self.expected.labels and path == self.expected.labels[0]:
            known = [
                n for other in self.expected.matrices.values() for n in self._both_sides(other)
            ]
        labels = unknown_as_missing(self._label(path, column, known)).dropna()
        self._labels.append((path, labels))
        spellings = labels.drop_duplicates().sort_values()
        folded = spellings.str.normalize("NFKC").str.casefold().str.rstrip(".")
        alike = spellings[folded.duplicated(keep=False)]
        if len(alike):
            raise InputError(
                f"In {path}, {examples(alike)} under {column!r} differ only in letter case or a "
                "full stop. Spell them alike if they mean the same, and otherwise rename them."
            )
        self._meet(path, labels.index)
        return labels

    def repeating_columns(self, path: Source, label: str | None = None) -> list[str]:
        """The headings of the labels' columns in which samples share a value.

        `label`, a column that the table is known to have, shows which way round it is.
        """
        if is_cls(path):
            return []
        table = by_sample(read_table(path, self._own_settings(path).sheet), label)
        return [str(heading) for heading, cells in table.items() if not cells.is_unique]

    def names(self, path: Source) -> list[str]:
        """A list of features, named as those of the matrices are."""
        written = read_names(path, self._own_settings(path))
        names = list(dict.fromkeys(filter(None, self.feature_names(written))))
        if dates := list(compress(names, spreadsheet_dates(pd.Index(names, dtype=str)))):
            self.note(path, f"A spreadsheet seems to have made dates of {examples(dates, 30)}.")
        return names

    def feature_names(self, labels: Iterable[str]) -> list[str]:
        """`labels` under the identifier map and the rule for protein groups."""
        groups = self._settings.protein_groups
        return [feature_name(label, self._id_map, groups) or label for label in labels]

    def feature_aliases(self, features: Iterable[str]) -> dict[str, str]:
        """Every name that stands for one of `features`, before or after the identifier map."""
        own = {name: name for name in features}
        return {old: new for old, new in self._id_map.pairs.items() if new in own} | own

    def feature_column(self, path: Source, column: str) -> pd.Series:
        """One column, as text, of a table with a row per feature. A feature's first row counts."""
        values = read_label(path, column, self._own_settings(path), kind="feature")
        values = values.set_axis(self.feature_names(values.index))
        return values[~values.index.duplicated()]

    def sample_names(self, names: Iterable[str]) -> pd.Index:
        """`names` under the sample map."""
        if not self._sample_map:
            return pd.Index(as_text(names).tolist())
        new = self._sample_map.get
        return pd.Index([new(name) or new(run_name(name), name) for name in as_text(names)])

    def count_known(self, known: Iterable[str], names: pd.Index) -> int:
        """How many of `names`, under the sample map, are among the `known` samples."""
        places = match_samples(self.sample_names(names.unique()), dict.fromkeys(known)).places
        return int((places >= 0).sum())

    def settings_for(self, path: Source) -> Settings:
        """Those for this file, or else those for all, or else those of the model's training."""
        trained = self._trained(path)
        return self._own_settings(
            path, trained.filled(self._settings) if trained else self._settings
        )

    def _own_settings(self, path: Source, base: Settings | None = None) -> Settings:
        settings = base or Settings()
        for file, assignment in self._per_file:
            if identity(file) == identity(path):
                settings = settings.changed(assignment)
        return settings

    def note(self, path: Source, remark: str) -> None:
        """Tell the user something about a file, once."""
        if (note := f"{path}: {remark}") not in self.notes:
            self.notes.append(note)
            if self.say:
                self.say(note)

    def _joined_samples(self, path: Source, samples: pd.Index) -> Iterator[pd.Index]:
        """Names among which are the samples of each table that this matrix will be joined to."""
        for other in self._partners(path):
            known = other in self._samples
            yield self._samples[other] if known else pd.Index(self._both_sides(other))
        if self.expected.labels and path in self.expected.matrices.values():
            labels = self._label(*self.expected.labels, samples.tolist())
            yield unknown_as_missing(labels[~labels.isin(self.expected.excluded)]).dropna().index

    def _trained(self, path: Source) -> Recipe | None:
        """How the model's training file of the same role was treated."""
        stored = [Recipe(**entry) for entry in getattr(self.expected.model, "reading_", [])]
        roles = [role for role, own in self.expected.matrices.items() if own == path]
        same = [recipe for recipe in stored if recipe.role in roles]
        # A model of one table takes it under any option.
        return next(iter(same or (stored if len(self.expected.matrices) == 1 else [])), None)

    def parsed(self, path: Source) -> Loaded:
        """A matrix as it was written. It is kept until `matrix` asks for it."""
        if path not in self._waiting:
            self._waiting[path] = parse_matrix(
                path, self.settings_for(path), self.on_gpu, self.keeps_sparse
            )
        return self._waiting[path]

    def _partners(self, path: Source) -> list[Source]:
        """The other matrices of the same samples."""
        ours = self.expected.matrices.values()
        return [other for other in ours if other != path] if path in ours else []

    def _expected_labels(self, path: Source) -> pd.Series | None:
        """Those of the samples of this matrix."""
        if self.expected.labels and path in self.expected.matrices.values():
            return self._label(*self.expected.labels, self._both_sides(path))
        return None

    def _in_rows(self, path: Source) -> bool:
        """Whether the matrix must be transposed."""
        found, ours = self._in_rows_alone(path), self._mapped(path)
        for other in self._partners(path):
            if found is None and other in self._samples:
                found = orientation.by_samples(ours.matrix, self._samples[other])
            elif found is None:
                found = orientation.by_partner(
                    ours, self._mapped(other), self._in_rows_alone(other)
                )
        return orientation.by_habit(ours) if found is None else found

    def _in_rows_alone(self, path: Source) -> bool | None:
        """From the strongest evidence to the weakest, without looking at another matrix."""
        loaded, stated = self._mapped(path), self.settings_for(path).samples_in_rows
        if loaded.oriented or stated is not None:
            # A table in memory is expected to have its samples in rows already.
            return stated != isinstance(path, InMemory) and not loaded.oriented
        found, labels = None, self._expected_labels(path)
        if labels is not None:
            found = orientation.by_samples(loaded.matrix, labels.index)
        if found is None and len(self._model_features):
            found = orientation.by_features(loaded.matrix, self._model_features)
        return is_transposed(loaded.matrix) if found is None else found

    @property
    def _model_features(self) -> pd.Index:
        model = self.expected.model
        return as_text(model.features_ if getattr(model, "named_features_", False) else [])

    def _mapped(self, path: Source) -> Loaded:
        """With the sample map applied to both sides, since either may be the samples."""
        loaded = self.parsed(path)
        if self._sample_map_path is None:
            return loaded
        columns, rows = map(self.sample_names, (loaded.matrix.samples, loaded.matrix.features))
        return replace(loaded, matrix=replace(loaded.matrix, samples=columns, features=rows))

    def _both_sides(self, path: Source) -> list[str]:
        matrix = self._mapped(path).matrix
        return [*matrix.samples.tolist(), *matrix.features.tolist()]

    def _named_elsewhere(self, path: Source) -> pd.Index:
        """The samples of the labels, and of the other matrices whose columns are not in doubt."""
        labels = self._expected_labels(path)
        names = [] if labels is None else labels.index.tolist()
        for other in self._partners(path):
            if other in self._samples:
                names += self._samples[other].tolist()
            elif not self.parsed(other).doubt:
                names += self._both_sides(other)
        return pd.Index(names).unique()

    def _choose_samples(self, path: Source, loaded: Loaded) -> None:
        """Leave out the columns that are no samples, and give the others their final names."""
        matrix = loaded.matrix
        kept = matrix.observed(axis=1) > 0
        loaded.drop("sample", matrix.samples[~kept & (matrix.samples != "")], "it has no values")
        names, files = self.sample_names(matrix.samples), run_names(matrix.samples[kept])
        in_files = not files.equals(matrix.samples[kept])
        known = self._named_elsewhere(path) if loaded.doubt or in_files else pd.Index([])
        if loaded.doubt:
            named = match_samples(names, known).places >= 0
            if not (kept & named).any():
                raise InputError(loaded.doubt)
            loaded.drop("column", names[kept & ~named], "no other table names it as a sample")
            kept &= named
        if len(unnamed := np.flatnonzero(kept & (names == ""))):
            raise InputError(
                f"{path} has values without a name, in sample number {unnamed[0] + 1}. Name the "
                "sample, or remove it."
            )
        matrix = matrix if kept.all() else matrix.take_samples(np.flatnonzero(kept))
        names = self._renamed(matrix.samples, matrix.source)
        if self._sample_map:
            count = int((names != matrix.samples).sum())
            loaded.notes.append(f"The sample map renamed {count:,} of {len(names):,}.")
        # Names of files are shortened, unless another table has them as they are.
        loaded.matrix = replace(
            matrix, samples=names if names.isin(known).any() else run_names(names)
        )

    def _drop_labels(self, path: Source, loaded: Loaded) -> None:
        """A label is never a feature. A gene of its name is, if its values are not the label's."""
        expected = self.expected.labels
        if expected and expected[1].lower() in loaded.matrix.features.str.lower():
            self.label(*expected)
        for source, labels in self._labels:
            matrix = loaded.matrix
            own = np.flatnonzero(matrix.features.str.lower() == str(labels.name).lower())
            if len(own) and (
                identity(source) == identity(path) or _encodes(matrix, own[0], labels)
            ):
                loaded.drop("feature", matrix.features[own], "a label, not a feature")
                loaded.matrix = matrix.take_features(
                    np.delete(np.arange(len(matrix.features)), own)
                )

    def _renamed(self, samples: pd.Index, source: str) -> pd.Index:
        require_unique(samples, "sample", source)
        renamed = self.sample_names(samples)
        require_unique(renamed, "sample", f"Under the sample map, {source}")
        return renamed

    def _label(self, path: Source, column: str, known: list[str]) -> pd.Series:
        if is_cls(path):
            return self._by_position(path, column)
        count_known = partial(self.count_known, known) if known else None
        labels = read_label(path, column, self._own_settings(path), count_known)
        return labels.set_axis(self._renamed(labels.index, str(path)))

    def _by_position(self, path: Path, column: str) -> pd.Series:
        classes, first = read_cls(path), next(iter(self.expected.matrices.values()), None)
        loaded = first and (self.files.get(first) or self._mapped(first))
        if not loaded or len(loaded.matrix.samples) != len(classes):
            raise InputError(
                f"{path} is a .cls file, which gives {len(classes):,} classes in the order of a "
                "matrix's columns, but there is no matrix of as many. Use a table of samples and "
                "their labels instead."
            )
        return pd.Series(classes, loaded.matrix.samples, name=column)

    def _meet(self, path: Source, samples: pd.Index) -> None:
        """Note the samples that will join an earlier table's although their names differ."""
        self._samples.pop(path, None)
        for other, names in self._samples.items():
            for difference, pairs in match_samples(samples, names).inexact.items():
                self.note(
                    path,
                    f"{len(pairs):,} sample(s) match those of {other} apart from {difference}, "
                    f"such as {pairs[0][0]!r} and {pairs[0][1]!r}.",
                )
        self._samples[path] = samples

    @cached_property
    def _id_map(self) -> IdMap:
        if self._id_map_path is None:
            return IdMap()
        pairs = read_name_map(self._id_map_path, self._own_settings(self._id_map_path).sheet)
        if several := sorted(old for old, new in pairs.items() if len(new) > 1):
            self.note(
                self._id_map_path,
                f"{len(several):,} name(s) have several new names, and keep their own: "
                f"{examples(several)}.",
            )
        # A site that is mapped to its gene keeps a row of its own.
        single = {old: new[0] for old, new in pairs.items() if len(new) == 1}
        return IdMap({old: with_site(new, split_site(old)[1]) for old, new in single.items()})

    @cached_property
    def _sample_map(self) -> dict[str, str]:
        if self._sample_map_path is None:
            return {}
        pairs = read_name_map(
            self._sample_map_path, self._own_settings(self._sample_map_path).sheet
        )
        if old := next((old for old, new in pairs.items() if len(new) > 1), None):
            raise InputError(
                f"{self._sample_map_path} gives {old!r} several new names: {examples(pairs[old])}. "
                "Keep one."
            )
        names = {old: new[0] for old, new in pairs.items()}
        if both := sorted(new for new in set(names.values()) if names.get(new, new) != new):
            raise InputError(
                f"In {self._sample_map_path}, {examples(both)} are both old and new names. The map "
                "applies to every file, so it cannot swap samples: rename them in that one file."
            )
        return names


def _encodes(matrix: Matrix, feature: int, labels: pd.Series) -> bool:
    """Whether a feature has one value for each label, and another for each other label."""
    places = match_samples(matrix.samples, labels.index).places
    values = to_host(matrix.values[:, feature])
    both = pd.DataFrame({"value": values, "label": labels.to_numpy()[places]})[places >= 0].dropna()
    if both["label"].is_unique:  # so would any feature have
        return bool(np.allclose(both["value"], pd.to_numeric(both["label"], errors="coerce")))
    return bool((both.nunique() == len(both.drop_duplicates())).all())

"""A trained model: a forest, and the schema that its inputs are read through."""

from dataclasses import dataclass, field

import numpy as np

from hornbeam import _native
from hornbeam._arrays import Floats
from hornbeam._schema import Schema


@dataclass
class Model:
    """What a model file holds, apart from the objective."""

    forest: _native.Forest
    schema: Schema
    attributes: dict[str, str] = field(default_factory=dict)
    _last_predictor: tuple[range, _native.Predictor] | None = None

    def start_margins(self, rows: int, base_margins: Floats | None) -> Floats:
        """Return the margins before any tree, with shape (outputs, rows)."""
        margins = np.empty((self.forest.outputs, rows))
        if base_margins is None or rows == 0:
            margins.T[:] = self.forest.base_margins
        elif base_margins.shape[1] == self.forest.outputs:
            margins.T[:] = base_margins
        else:
            raise ValueError(
                f"base_margin has {base_margins.shape[1]} values for each row, but the model has "
                f"{self.forest.outputs} outputs."
            )
        return margins

    def add_rounds(
        self, rounds: range, source: _native.FeatureSource, margins: Floats, threads: int
    ) -> None:
        """Add the leaves of some rounds to the rows' margins."""
        last = self._last_predictor
        if last is None or (last[0].start, last[0].stop) != (rounds.start, rounds.stop):
            last = rounds, _native.Predictor(self.forest, rounds.start, rounds.stop)
            self._last_predictor = last
        if isinstance(source, _native.BinnedMatrix):
            _native.check_separates(source, self.forest, rounds.start)
        if rounds:
            last[1].add_to(source, margins, threads)

"""Print a model's schema, parameters and feature importance."""

import argparse
import math

from hornbeam._cli.inputs import as_path
from hornbeam._cli.text import aligned, importance_lines, listing, pairs_of, report_lines, say
from hornbeam._data.schema import Schema
from hornbeam._estimation.description import Description
from hornbeam.booster import Booster


def declare(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("model", type=as_path, help="a model file, hornbeam's or XGBoost's")


def run(options: argparse.Namespace) -> None:
    """Load the model and describe it."""
    booster = Booster(model_file=options.model)
    description, model = Description.take_from(booster), booster._trained()
    rounds = model.rounds_in_use()
    say(f"Model: {rounds:,} rounds, {model.forest.round_starts[rounds]:,} trees")
    if description.classes is not None:
        say(f"Classes: {listing(description.classes.tolist(), most=100)}")
    say("Features:", *_schema_lines(model.schema))
    arguments = {k: v for k, v in description.arguments.items() if v is not None}
    say(f"Parameters: {pairs_of(arguments | booster._settings.given)}")
    if "members" in description.report:
        say(*report_lines(description.report))
    say("Importance, as a share of the total gain:", *importance_lines(booster, None))


def _schema_lines(schema: Schema) -> list[str]:
    rows = []
    for index in range(schema.width):
        kind = schema.kind(index)
        levels = f"{len(kind.levels):,}: {listing(kind.levels)}" if kind.levels else ""
        rows.append([schema.name(index), kind.name, levels])
    marker = [] if math.isnan(schema.missing) else [f"  {schema.missing} means missing"]
    return aligned(rows) + marker

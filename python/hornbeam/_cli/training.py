"""Train a model, with defaults chosen from the data."""

import argparse
from typing import Any

from numpy.typing import NDArray

from hornbeam._auto import Task, choose
from hornbeam._base.params import check_count, check_params
from hornbeam._cli.inputs import Inputs, as_path, declare_columns, declare_inputs
from hornbeam._cli.labels import LabelReader
from hornbeam._cli.text import importance_lines, listing, report_lines, say
from hornbeam._estimation.classes import class_params, is_for_classes
from hornbeam._estimation.description import Description
from hornbeam.dmatrix import DMatrix
from hornbeam.training import train

_ESTIMATORS = {"regression": "regressor", "classification": "classifier", "ranking": "ranker"}
_TOP_FEATURES = 10
_FEW_ROWS = 20


def declare(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    declare_inputs(parser, "parameters, such as max_depth=4 or n_estimators=200")
    add = parser.add_argument
    add("--label", metavar="COLUMN", help="what to predict; a LIBSVM file has its own")
    add("--model", required=True, type=as_path, help="the file to write: .json, or else UBJSON")
    add("--task", choices=_ESTIMATORS, help="by default, worked out from the label")
    add("--weight", metavar="COLUMN", help="each row's weight")
    add("--qid", metavar="COLUMN", help="each row's query, for ranking")
    declare_columns(parser, "--drop", "columns that are not features")
    add("--memory-limit", metavar="SIZE", help="such as 2GB; larger data is paged from disk")
    add("--cache-dir", metavar="FOLDER", help="where those pages go")


def run(options: argparse.Namespace) -> None:
    """Read the data, choose, train and save."""
    inputs = Inputs.parse(options)
    inputs.check_output(options.model)
    reading = {name: inputs.take(name) for name in ("missing", "feature_types")}
    rounds = _take_count(inputs, "n_estimators", "num_boost_round", "num_round")
    patience = _take_count(inputs, "early_stopping_rounds")
    fraction, params = inputs.take("validation_fraction"), check_params(inputs.pairs)
    reader = LabelReader(
        options.label, _stated_task(options, params.get("objective")), options.drop
    )
    dtrain = DMatrix(
        inputs.paths,
        options.label,
        weight=options.weight,
        qid=options.qid,
        nthread=params.get("nthread"),
        memory_limit=options.memory_limit,
        cache_dir=options.cache_dir,
        _edit=reader.edit,
        **reading,
        **inputs.csv_options,
    )
    task, classes = _find_task(dtrain, reader, params)
    _introduce(dtrain, task, classes)

    exact = None if patience else rounds
    choice = choose(dtrain, Task(params, exact, rounds, patience, fraction, log=say))
    booster = choice.booster or train(choice.params, dtrain, choice.rounds)
    arguments = {"objective": params["objective"], "n_estimators": rounds}
    Description(_ESTIMATORS[task], classes, arguments, choice.report).save_with(
        booster, options.model
    )
    say(*report_lines(choice.report), "Top features:", *importance_lines(booster, _TOP_FEATURES))
    say(f"Wrote {options.model}")


def _take_count(inputs: Inputs, *names: str) -> int | None:
    given = inputs.take(*names)
    return None if given is None else check_count(names[0], given)


def _stated_task(options: argparse.Namespace, objective: str | None) -> str | None:
    """Return the task that the arguments imply, if any."""
    implied = "ranking" if options.qid else None
    if objective is not None:
        implied = "ranking" if objective.startswith("rank:") else "regression"
        implied = "classification" if is_for_classes(objective) else implied
    if options.task and objective and options.task != implied:
        raise ValueError(f"objective={objective} is for {implied}, but --task is {options.task}.")
    return options.task or implied


def _find_task(
    dtrain: DMatrix, reader: LabelReader, params: dict[str, Any]
) -> tuple[str, NDArray[Any] | None]:
    """Return the task and any classes, and add the objective to the parameters."""
    if "label" not in dtrain._info:
        raise ValueError("Name the column to predict, with --label.")
    has_queries = "qid" in dtrain._info
    if reader.task == "ranking" or (reader.task is None and has_queries):
        if not has_queries:
            raise ValueError("Ranking needs each row's query. Name that column, with --qid.")
        params.setdefault("objective", "rank:ndcg")
        return "ranking", None
    if (classes := reader.classes_of(dtrain)) is None:
        params.setdefault("objective", "reg:squarederror")
        return "regression", None
    stated = params.pop("num_class", 0)
    params |= class_params(params.get("objective"), len(classes), stated)
    return "classification", classes


def _introduce(dtrain: DMatrix, task: str, classes: NDArray[Any] | None) -> None:
    categorical = (dtrain.feature_types or []).count("c")
    say(
        f"Read {dtrain.num_row():,} rows of {dtrain.num_col():,} features "
        f"({categorical} categorical)"
    )
    if classes is not None:
        task += f", with {len(classes)} classes: {listing(classes.tolist())}"
    elif task == "ranking":
        task += f", with {len(dtrain.get_group()):,} queries"
    say(f"Task: {task}")
    schema = dtrain._learn_schema()
    for index in schema.categorical():
        if schema.kind(index).level_count == dtrain.num_row() > _FEW_ROWS:
            say(f"Note: {schema.name(index)!r} differs in every row. If it is an id, --drop it.")

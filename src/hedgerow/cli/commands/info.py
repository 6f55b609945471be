from dataclasses import asdict
from typing import Any

from hedgerow.cli.options import Json, ModelPath
from hedgerow.cli.printing import print_json, print_table, print_text


def info(model_path: ModelPath, as_json: Json = False) -> None:
    """Show a model's settings, columns and promises."""
    from hedgerow.cli.kinds import kind_of
    from hedgerow.cli.statements import print_importances
    from hedgerow.modelfile import load_with_version

    model, version = load_with_version(model_path)
    # The number of threads belongs to a run, not to the model.
    settings = {name: _plain(value) for name, value in model.get_params(deep=False).items() if name != "n_jobs"}
    kind, schema = kind_of(model), model.fitted_.schema
    columns = {schema.name(position): schema.kind_of(position) for position in range(schema.n_columns)}
    shares, record = getattr(model, "feature_importances_", None), model.fitted_.provenance
    if as_json:
        classes = zip(model.guarantees().items(), model.fitted_.class_counts.tolist(), strict=True)
        print_json(
            {
                "format_version": version,
                "task": kind.task,
                "metadata": model.metadata,
                "settings": settings,
                "columns": columns,
                "importances": None if shares is None else dict(zip(columns, shares.tolist(), strict=True)),
                "fitted_on": record and record.fitted_on,
                **kind.as_json({label: {"rows": rows} | asdict(promise) for (label, promise), rows in classes}),
                "holds_training_rows": model.calibration_.keeps_rows,
                "promises": kind.promise_sentences(model),
            }
        )
        return
    shown = (
        {"format version": version, "task": kind.task, "fitted on": record and record.fitted_on}
        | settings
        | {"forest": settings["forest"] or "default"}
    )
    print_table(
        ("setting", "value"), [(name, _text(value)) for name, value in (*shown.items(), *model.metadata.items())]
    )
    print_text()
    print_table(("column", "type"), columns.items())
    print_text()
    print_importances(model)
    if record and record.giveaway is not None:
        print_text(f"Column {schema.name(record.giveaway)!r} alone all but gives the target away.")
    print_text()
    kind.print_promises(model)


def _plain(value: Any) -> Any:
    """A setting in JSON's own types. A forest or a measure is its name and its parameters."""
    if hasattr(value, "get_params"):
        parameters = value.get_params(deep=False)
        kept = {name: item for name, item in parameters.items() if name not in ("n_jobs", "random_state")}
        return {"name": getattr(value, "title", getattr(value, "known_as", type(value).__name__))} | _plain(kept)
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _text(value: Any) -> str:
    if not isinstance(value, dict):
        return "-" if value is None else str(value)
    name = value["name"] if isinstance(value.get("name"), str) else ""
    parts = ", ".join(f"{key}={_text(item)}" for key, item in value.items() if item is not None and item is not name)
    return f"{name}({parts})" if name and parts else name or parts

from typing import Annotated

from typer import Option

from hedgerow.cli.options import ModelPath
from hedgerow.cli.printing import print_text


def export(
    model_path: ModelPath,
    output: Annotated[str, Option("--output", "-o", metavar="FOLDER", help="The folder to make.")],
    reasons: Annotated[int | None, Option(metavar="N", min=0, max=1000, help="Reasons for each row: 3.")] = None,
) -> None:
    """Write an MLflow model that serves sets, decisions and reasons. Needs hedgerow[mlflow]."""
    import shlex

    from hedgerow.mlflow import save_model
    from hedgerow.modelfile import load

    save_model(load(model_path), output, reasons=reasons)
    print_text(f"Wrote {output}. To serve it: mlflow models serve -m {shlex.quote(output)} --env-manager local")

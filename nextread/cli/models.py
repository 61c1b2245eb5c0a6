"""`nextread models`"""

from typing import Annotated

import typer

from messages.errors import UserError
from messages.parsing.times import format_time
from nextread.cli.log_options import JsonOption, print_json
from nextread.cli.results import print_table
from nextread.cli.service_options import DataDirOption, ModelDirOption, model_folder
from nextread.terminal import console


def models(
    data_dir: DataDirOption = None,
    model_dir: ModelDirOption = None,
    pin: Annotated[int | None, typer.Option(metavar="VERSION", help="Keep this version live.")] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Pin the version before the chosen one.")] = False,
    unpin: Annotated[bool, typer.Option("--unpin", help="Follow the newest version again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the model versions, pin one, or roll back. A running service follows within seconds."""
    from serving.models.versions import ModelFolder

    folder = ModelFolder(model_folder(data_dir, model_dir))
    if not folder.path.is_dir():
        raise UserError(f"There is no model folder {folder.path}")
    if (pin is not None) + rollback + unpin > 1:
        raise UserError("Give only one of --pin, --rollback and --unpin")
    if rollback:
        current, whole = folder.wanted(), [manifest.version for manifest in folder.manifests()]
        pin = max((version for version in whole if current and version < current.version), default=None)
        if pin is None:
            raise UserError("There is no earlier version to go back to")
    if pin is not None or unpin:
        folder.pin(pin)

    chosen, pinned = (wanted := folder.wanted()) and wanted.version, folder.pinned()
    manifests = list(folder.manifests())[::-1]
    for problem in folder.problems():
        console.print(problem.cause, soft_wrap=True)
    if as_json:
        shown = ("version", "trained_through_ms", "ranks", "holdout_mrr", "previous_mrr")
        versions = [{name: getattr(manifest, name) for name in shown} for manifest in manifests]
        print_json({"chosen": chosen, "pinned": pinned, "versions": versions})
        return
    rows = (
        [
            f"{manifest.version} {'pinned' if manifest.version == pinned else 'chosen' * (manifest.version == chosen)}",
            format_time(manifest.trained_through_ms),
            *("" if mrr is None else f"{mrr:.3f}" for mrr in (manifest.holdout_mrr, manifest.previous_mrr)),
        ]
        for manifest in manifests
    )
    print_table(str(folder.path), ["version", "trained through", "holdout MRR", "its predecessor's"], rows)

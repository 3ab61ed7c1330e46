"""Running a trained pipeline on videos and streams."""

import os
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

import egocast
from egocast.cli.common import AsJSON, Inline, PipelineArgument, answer, app, print_json
from egocast.cli.display import clock, console, show_lines, show_prediction
from egocast.core.errors import Problems

if TYPE_CHECKING:
    from egocast.api.predicting import FolderPrediction
    from egocast.pipeline.prediction import LiveAction

BYTES_PER_PIECE = 2**16


@app.command()
def predict(
    name: PipelineArgument,
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video, or a folder of them.")],
    *,
    segments: Annotated[
        str | None, typer.Option(metavar="TABLE", help="A CSV of start,stop to use as they are.")
    ] = None,
    output: Annotated[
        list[str] | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write .json, .csv or .vtt; {video} names each."
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an output.")] = False,
    workers: Annotated[int | None, typer.Option(help="Videos of a folder at once.")] = None,
    inline: Inline = False,
    as_json: AsJSON = False,
) -> None:
    """Find a video's actions and forecast the next ones."""
    from egocast.api.predicting import is_folder

    files: dict[str, Any] = {"output": output or (), "overwrite": overwrite}
    if not is_folder(video):
        work = partial(egocast.predict, name, video, segments, **files)
        answer(work, show_prediction, as_json=as_json)
        return
    work_on_all = partial(
        egocast.predict_folder, name, video, segments, workers=workers, inline=inline, **files
    )
    problems = Problems()
    problems.messages += answer(work_on_all, _show_folder, as_json=as_json).failures.values()
    problems.raise_if_any()


@app.command()
def stream(
    name: PipelineArgument,
    source: Annotated[
        typer.FileBinaryRead, typer.Argument(metavar="SOURCE", help="A file, or - for a pipe.")
    ],
    *,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line an action.")] = False,
) -> None:
    """Follow a video as it arrives, and print each action once it has ended."""
    show = print_json if as_json else _show_live_action
    with egocast.stream(name) as live:
        while piece := os.read(source.fileno(), BYTES_PER_PIECE):
            for ended in live.feed(piece):
                show(ended)
        for ended in live.close():
            show(ended)


def _show_folder(result: "FolderPrediction") -> None:
    for video, prediction in result.videos.items():
        console.print(f"\n{video}", style="bold underline")
        show_prediction(prediction)


def _show_live_action(ended: "LiveAction") -> None:
    action, following = ended.action, " > ".join(map(str, ended.futures[0][:3]))
    show_lines(
        f"{clock(action.start)}  {clock(action.stop)}  {action}  {action.score:.2f}  "
        f"next: {following}"
    )

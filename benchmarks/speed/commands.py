"""The commands and the Python functions behind them, on a small input and on ten times that.

A function runs first, in a process that has imported what it needs. Its command then reuses any
stages that the function made.
"""

from functools import partial

import egocast
from benchmarks.speed.processes import command, home
from benchmarks.speed.workspaces import Workspace, workspaces

QUIET = {"quiet": True}
INLINE = {"inline": True, **QUIET}


def streamed(name, video):
    with egocast.stream(name) as live:
        return live.feed(video.read_bytes()) + live.close()


def rows(bench):
    sizes = workspaces(bench)

    def both(name, arguments, *flags, function=None, sizes=sizes, **options):
        """`arguments` gives the function's, and so the command's, for a workspace."""
        call = function or partial(getattr(egocast, name), **options)
        yield bench.growth(f"`egocast.{name}`", lambda own: call(*arguments(own)), sizes)
        yield bench.growth(
            f"`egocast {name}`", lambda own: command(name, *arguments(own), *flags), sizes
        )

    with home(bench.folder / "first"):  # This pays for the imports, and any downloads.
        egocast.run("pipeline", Workspace.write(bench.folder / "first", 1).settings, **INLINE)

    with home(bench.folder / "home"):
        yield from both("doctor", lambda _: [], sizes=())
        yield from both("fetch", lambda _: ["pipeline"], sizes=(), **QUIET)
        yield from both("init", lambda own: [own.folder / "unlabelled"])
        yield from both("check", lambda own: ["pipeline", own.settings])
        yield from both("run", lambda own: ["pipeline", own.settings], "--inline", **INLINE)
        yield from both("predict", lambda own: [own.name, own.video], **QUIET)
        yield bench.growth(
            "`egocast.predict_folder`",
            lambda own: egocast.predict_folder(own.name, own.folder / "videos", **INLINE),
            sizes,
        )
        yield from both("stream", lambda own: [own.name, own.video], function=streamed)
        yield from both("evaluate", lambda own: [own.name], "--inline", **INLINE)

        outputs = {own: egocast.run("pipeline", own.settings, **INLINE).outputs for own in sizes}
        yield from both("score", lambda own: [outputs[own]["forecasts"], own.settings], **QUIET)

        ids = {own: egocast.run("mtcn", own.epic_settings, **INLINE).run_id for own in sizes}
        file = bench.folder / "submission.zip"
        yield from both(
            "export",
            lambda own: [ids[own]],
            *("--format=epic100", f"--output={file}", "--inline"),
            **{"format": "epic100", "output": file, **INLINE},
        )
        yield from both("runs", lambda _: [], sizes=())
        yield from both("store", lambda _: [], sizes=())

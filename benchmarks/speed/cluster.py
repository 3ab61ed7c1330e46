"""A job that extracts features and trains MTCN, through Ray and with `--inline`."""

from functools import partial
from tempfile import mkdtemp

from benchmarks.speed.processes import command, home
from tests.makers import write_dataset


def rows(bench):
    seconds, steps = bench.size((225, 2600), quick=(12, 100))
    dataset = write_dataset(bench.folder / "dataset", ("train",) * 3 + ("val",), length=seconds)
    settings = {"dataset.path": dataset, "mtcn.max_steps": steps, "mtcn.epochs": steps}
    settings["rescoring.kind"] = "none"

    def run(options, watch):
        with home(mkdtemp(dir=bench.folder)):
            return command("run", "mtcn", settings, *options, "--json")

    def agree(on_ray, inline):
        top1 = [each["metrics"]["recognition/action_top1"] for each in (on_ray, inline)]
        said = "action top-1 {:.3f} and {:.3f}".format(*top1)
        assert abs(top1[0] - top1[1]) < 0.01, said
        stages = [
            {each["name"]: each["seconds"] for each in own["stages"]} for own in (on_ray, inline)
        ]
        for name in ("features", "mtcn"):
            said += f"; `{name}` {stages[0][name]:.0f} s and {stages[1][name]:.0f} s"
        return said

    yield from bench.race(
        f"Extracting {4 * seconds / 60:.0f} minutes of video and training {steps:,} steps, on Ray",
        partial(run, ()),
        {"the same job `--inline`": partial(run, ["--inline"])},
        agree=agree,
        required=0.9,
        rounds=1,
    )

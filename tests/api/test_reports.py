"""The report of a run and of a sweep, and `egocast runs`."""

from dataclasses import replace
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import egocast
from egocast.api.checking import plan_job
from egocast.api.reporting import write_run_report
from egocast.cli.main import app
from egocast.sweeps.report import write_sweep_report
from egocast.sweeps.space import Space
from egocast.sweeps.trials import Trial
from tests.makers import ROUTINE, write_csv

VIDEO, LABELS = '"><img src=x>', [("<script>", "杯子"), ("غسل", "a&b"), ("{{ 7 * 7 }}", "</td>")]


def read_page(path):
    page = BeautifulSoup(Path(path).read_text(encoding="utf-8"), "html.parser")
    assert not page.select("script, link, [src]:not([src^='data:']), [href]:not([href^='#'])")
    return page


def texts(page, selector):
    return [" ".join(each.get_text(" ").split()) for each in page.select(selector)]


@pytest.fixture(scope="module")
def forecasts(tmp_path_factory):
    """Two quick runs, on labels that would break a page or a table."""
    folder, header = tmp_path_factory.mktemp("labels"), "video,start,stop,verb,noun,split"
    rows = [
        (video, at, at + 1, *LABELS[at % 3], split)
        for video, split in (("a", "train"), (VIDEO, "val"))
        for at in range(6)
    ]
    write_csv(folder / "segments.csv", [header.split(","), *rows])
    settings = {"name": "a [b] <i>", "dataset.path": folder, "past": "labels"}
    settings |= {"forecast.observed": 3, "forecast.length": 3}
    jobs = [settings | {"forecaster.kind": kind} for kind in ("last", "repeat")]
    return jobs, [egocast.run("forecast", job, inline=True, quiet=True) for job in jobs]


def test_a_pipelines_report_has_every_section(trained):
    page = read_page(trained.result["outputs"]["report"])
    assert " ".join(texts(page, "h2")) == (
        "Metrics Forecasts Timelines Classes Attention Training Time Settings"
    )
    assert (
        texts(page, ".card b")[0] == f"{trained.result['metrics']['recognition/action_top1']:.3f}"
    )
    truth = [" ".join(ROUTINE[(2 + step) % 4]) for step in range(8)]
    assert texts(page, ".timeline div:first-of-type span") == truth
    assert texts(page, "#attention .target > span:last-child") == [truth[2], truth[5]]
    assert len(page.select(".strip img")) == len(page.select(".strip li")) == 3 * 2 + 2 * 3


def test_a_report_is_written_though_its_videos_have_gone(trained, tmp_path):
    plan = plan_job("pipeline", trained.settings)
    gone = [(replace(piece, path=tmp_path / "gone.mp4"),) for (piece,) in plan.data.footage]
    plan.data = replace(plan.data, footage=gone)
    write_run_report(tmp_path / "report.html", plan, [], trained.result["metrics"])
    page = read_page(tmp_path / "report.html")
    assert texts(page, ".strip .missing") == ["cannot be read"] * 12


def test_a_report_leaves_out_what_a_job_lacks_and_keeps_labels_as_text(forecasts):
    page = read_page(forecasts[1][0].outputs["report"])
    assert texts(page, "h1, h2") == ["a [b] <i>", "Metrics", "Forecasts", "Time", "Settings"]
    assert texts(page, "h3") == [f"{VIDEO} , after segment 2"]
    actions = [" ".join(label) for label in LABELS]
    assert texts(page, ".strip li") == texts(page, ".futures tr:first-child td") == actions
    assert texts(page, ".futures th")[1] == "first future 0.667"
    assert texts(page, ".futures tr:nth-child(2) .right") == list(LABELS[2])


def test_a_forecast_is_shown_with_the_captions_that_it_saw(forecasts, tmp_path):
    plan = plan_job("forecast", forecasts[0][0])
    plan.data = replace(plan.data, captions=[tuple("uvwxyz"), tuple("<bcdef")])
    write_run_report(tmp_path / "report.html", plan, [], {})
    assert texts(read_page(tmp_path / "report.html"), "q") == ["<", "b", "c"]


def test_help_starts_with_the_first_steps_and_cuts_no_line_short():
    listing = CliRunner().invoke(app, ["--help"]).output.partition("Commands:\n")[2]
    assert [line.split()[0] for line in listing.splitlines()[:2]] == ["demo", "init"]
    assert "..." not in listing


def test_variants_whose_names_start_alike_have_a_row_each(tmp_path):
    names = ["MTCN", "MTCN, no sound", "MTCN, no context"]
    trials = [Trial(f"{name}, seed=1", {"seed": 1}, "", "finished", scores=[0.5]) for name in names]
    variants = {name: {} for name in names}
    space = Space(job="mtcn", vary={"seed": [1]}, variants=variants, metric="recognition/verb_top1")
    write_sweep_report(tmp_path / "report.html", "n", space, trials, [])
    assert texts(read_page(tmp_path / "report.html"), ".rows > bdi") == names


def test_a_sweeps_report_plots_numbers_and_names(tmp_path):
    vary = {"mtcn.window": [1, 9], "llm.model": ["<b>", "$x$"]}
    trials = [
        Trial("a", {"mtcn.window": 9, "llm.model": "<b>"}, status="finished", scores=[0.5]),
        Trial("b", {"mtcn.window": 1, "llm.model": "$x$"}, status="finished", scores=[0.9]),
        Trial("c", {"mtcn.window": 1, "llm.model": "<b>"}, status="failed", error="<script>"),
    ]
    space = Space(job="forecast", vary=vary, metric="forecast/action_ed")
    write_sweep_report(tmp_path / "report.html", "n", space, trials, [])
    page = read_page(tmp_path / "report.html")
    assert texts(page, ".rows > bdi") == ["<b>", "$x$"]
    best = page.select_one("circle.best")
    assert (best["cx"], best["cy"]) == ("90.00%", "100.00%")
    assert texts(page, "tr")[1:] == ["a 0.5000", "b 0.9000", "c failed: <script>"]


def test_runs_are_compared_by_the_settings_that_differ(forecasts):
    last, repeat = forecasts[1]
    by_name = egocast.runs("a [b] <i>").runs
    assert [(run.run_id, run.settings, run.metrics) for run in by_name] == [
        (repeat.run_id, {"forecaster.kind": "repeat"}, repeat.metrics),
        (last.run_id, {"forecaster.kind": "last"}, last.metrics),
    ]
    assert egocast.runs([repeat.run_id[:8], last.run_id]).runs == by_name
    assert "evaluation" not in {run.name for run in egocast.runs(limit=1000).runs}
    with pytest.raises(egocast.EgocastError, match="No run has the name or the id"):
        egocast.runs("a' OR name LIKE '%")


def test_the_command_lists_runs_and_sets_named_ones_side_by_side(forecasts):
    listed = CliRunner().invoke(app, ["runs", "--limit", "1000"]).output
    assert all(run.run_id[:8] in listed for run in forecasts[1])
    compared = CliRunner().invoke(app, ["runs", "a [b] <i>"]).output
    rows = [" ".join(line.split()) for line in compared.splitlines()]
    assert "name a [b] <i> a [b] <i>" in rows
    assert {"forecaster.kind repeat last", "forecast/action_ed 0.0000 0.6667"} < set(rows)
    assert "forecast.length" not in compared

"""The commands that the docs show: each must parse, and the quick ones are run as they stand."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from egocast.cli.main import app
from egocast.core.errors import Problems
from egocast.planning.job_files import load_job
from egocast.sweeps.space_files import is_space, load_space
from tests.api.conftest import QUICK, words

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", ROOT / "infra" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK_COMMANDS = ("init", "check", "run", "predict", "runs")


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("egocast ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_settings_and_links_exist(page):
    for name, *arguments in commands(page):
        command = typer.main.get_command(app).commands[name]
        if name == "jobs":
            command = command.commands[arguments.pop(0)]
        given = command.make_context(name, arguments).params
        source, problems = given.get("job") or given.get("space") or "", Problems()
        if source and "." not in source:
            overrides = given["overrides"] or ()
            if is_space(source):
                load_space(source, overrides, problems)
            else:
                load_job(source, [overrides], problems)
        assert not problems.messages

    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_quick_commands_run(trained, tmp_path, monkeypatch):
    """The small job's settings are added to each run, which then reuses its stages."""
    monkeypatch.chdir(tmp_path)
    dataset = trained.settings["dataset.path"]
    shutil.copytree(dataset / "videos", "kitchen/videos")
    Path("week").mkdir()
    for copy in ("friday.mp4", "week/monday.mp4"):
        shutil.copy(max((dataset / "videos").iterdir()), copy)

    pages = ("docs/your-videos.md", "README.md", "docs/untrimmed.md", "docs/reports.md")
    shown = [line for page in pages for line in commands(ROOT / page) if line[0] in QUICK_COMMANDS]
    for line in dict.fromkeys(map(tuple, shown)):
        if re.fullmatch("[0-9a-f]{8}", line[-1]):  # Another's run.
            continue
        more = words(QUICK | {"name": "kitchen"}) if line[0] in ("check", "run") else []
        inline = ["--inline"] if line[0] in ("run", "predict") else []
        result = CliRunner().invoke(app, [*line, *more, *inline], catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)
        if line[0] == "init":
            shutil.copy(dataset / "segments.csv", "kitchen")
    assert Path("subtitles/monday.vtt").read_text().startswith("WEBVTT")

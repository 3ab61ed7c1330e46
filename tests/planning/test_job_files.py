import subprocess
import sys
from pathlib import Path

import pytest

from egocast.core.errors import EgocastError, Problems
from egocast.planning.job_files import load_job, shipped

DOCS = Path(__file__).parent.parent.parent / "docs"


def load(job, *overrides):
    problems = Problems()
    loaded = load_job(job, overrides, problems)
    problems.raise_if_any()
    return loaded


def aliases(lines, *, each):
    """Every line repeats the one before it."""
    rest = (f"a{at}: &a{at} [{f'*a{at - 1}, ' * each}]" for at in range(1, lines))
    return "\n".join(["a0: &a0 x", *rest])


@pytest.mark.parametrize("name", shipped("jobs"))
def test_every_shipped_job_loads(name):
    assert load(name).name == name


def test_overrides_beat_the_file_and_are_read_by_their_settings_type(tmp_path):
    (tmp_path / "job.yaml").write_text("name: 007\nmtcn:\n  window: 5\n  learning_rate: 1e-4\n")
    job = load(
        tmp_path / "job.yaml",
        [
            "mtcn.window=3",
            "features.frame_size=[96, 128]",
            "features.audio_model=null",
            "rescoring.kind=none",
        ],
        {
            "dataset": {"train_on": "train,val"},
            "dataset.evaluate_on": "test",
            "dataset.path": "a=b/${c}",
        },
    )
    assert (job.name, job.mtcn.window, job.mtcn.learning_rate) == ("007", 3, 1e-4)
    assert (job.features.frame_size, job.features.audio_model) == ((96, 128), None)
    assert (job.rescoring.kind, job.dataset.train_on) == ("none", ("train", "val"))
    assert job.dataset.path == Path.cwd() / "a=b/${c}"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("mtcn.windw=5", "mtcn.windw is not a setting .*Did you mean 'mtcn.window'"),
        ("beta=0.5", "Did you mean 'mtcn.beta'"),
        ("mtcn.window=4", "mtcn.window is '4'; use a positive odd number"),
        ("rescoring.weight=2", "rescoring.weight is '2'; it should be less than or equal to 1"),
        ("forecaster.kind=oracle", "forecaster.kind is 'oracle'; it should be 'compact', 'palm'"),
        ("mtcn=5", "it is a group"),
        ("mtcn.window", "is not key=value"),
        ("mtcn.width=100", "mtcn: width is 100; use a multiple of 8"),
        ("dataset.evaluate_on=train", "which train_on has too"),
        ("rescoring.neighbours=labels", "only the mtcn job"),
        ("llm.url=http://user:secret@127.0.0.1/v1", "put any key in EGOCAST_LLM_KEY"),
        ("mtcn.heads=3", "mtcn: width is 128; use a multiple of 6"),
        ("name=a/b", "name is 'a/b'"),
    ],
)
def test_a_wrong_setting_is_named_with_what_would_work(override, message):
    with pytest.raises(EgocastError, match=message):
        load("pipeline", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2: seed is given twice"),
        ("seed: [1", "line 1"),
        ("- a", "holds no settings"),
        ("mtcn:\n\twindow: 5", "line 2.*plain spaces for its tabs"),
        ("mtcn.window: 3\nmtcn: {window: 5}", "mtcn.window is given twice"),
        ("seed: 1\n---\nseed: 2", "several documents"),
        ("seed: " + "[" * 5000, "line 1: it nests deeper than the limit of 32"),
        (aliases(40, each=1), "nests deeper than the limit of 32"),
        (aliases(20, each=9), "line 6: it comes to more than the limit of 10,000 values"),
        (f"a: &a {'x' * 10_000}\nseed: [{'*a,' * 100}]", "limit of 10,000 values"),
        ("a: &a {b: *a}", "an alias stands within what it names"),
        ("#" * 300_000, "limit of 0.25 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_job_file_is_named(tmp_path, text, message):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(EgocastError, match=message):
        load(tmp_path / "job.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_job_file_may_come_from_windows_and_share_its_settings(tmp_path, encoding):
    text = "---\r\nname: café\r\nmtcn: &both {epochs: 7}\r\naction_lm: {<<: *both}\r\n---\r\n"
    (tmp_path / "job.yaml").write_bytes(text.encode(encoding))
    job = load(tmp_path / "job.yaml")
    assert (job.name, job.action_lm.epochs) == ("café", 7)


def test_a_path_in_a_job_file_means_what_lies_beside_it(tmp_path):
    (tmp_path / "job.yaml").write_text("dataset: {path: ., videos: not-beside}")
    dataset = load(tmp_path / "job.yaml").dataset
    assert (dataset.path, dataset.videos) == (tmp_path, Path.cwd() / "not-beside")
    assert load(tmp_path / "job.yaml", ["dataset.path=."]).dataset.path == Path.cwd()


def test_settings_that_are_wrong_together_do_not_take_others_with_them():
    problems = Problems()
    job = load_job("pipeline", [["dataset.path=/data", "dataset.train_on=train,val"]], problems)
    assert (len(problems.messages), job.dataset.path) == (1, Path("/data"))


def test_a_quantised_model_cannot_be_sharded():
    with pytest.raises(EgocastError, match="zero3, which cannot shard"):
        load("forecast", ["lora.strategy=zero3", "llm.quantization=8bit"])


def test_the_settings_page_is_current():
    page = subprocess.run([sys.executable, DOCS / "settings.py"], capture_output=True, check=True)
    assert page.stdout == (DOCS / "settings.md").read_bytes(), "run `make docs`"


def test_a_folder_given_as_a_job_is_answered_with_its_job_file(tmp_path):
    (tmp_path / "job.yaml").touch()
    with pytest.raises(EgocastError, match=r"is a folder; name a file, such as .*job\.yaml"):
        load_job(tmp_path, [], Problems())

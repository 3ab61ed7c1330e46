from egocast.core.errors import Problems
from egocast.datasets.synthetic import draw_dataset
from egocast.planning.data import load_data
from egocast.planning.job import Job


def test_the_demos_dataset_has_sound_and_is_long_enough_to_forecast(tmp_path, monkeypatch):
    for name, small in {"WIDTH": 32, "HEIGHT": 18, "SAMPLE_RATE": 8000}.items():
        monkeypatch.setattr(f"egocast.datasets.synthetic.{name}", small)
    draw_dataset(tmp_path)
    job, problems = Job(dataset={"path": tmp_path}), Problems()
    data = load_data(job, problems)
    assert problems.messages == []
    assert data.has_sound == [True] * 5
    assert all(job.forecast.cuts(len(recording.segments)) for recording in data.recordings)

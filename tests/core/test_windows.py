from egocast.core.windows import ForecastSettings, context_windows


def test_a_window_at_an_edge_repeats_the_first_or_last_segment():
    windows = context_windows([0, 2, 3], 3, size=5, position=2)
    assert windows.tolist() == [[0, 0, 0, 1, 2], [0, 1, 2, 3, 3], [1, 2, 3, 3, 3]]


def test_each_target_can_have_its_own_last_segment():
    assert context_windows([4, 4], [4, 9], size=3, position=1).tolist() == [[3, 4, 4], [3, 4, 5]]


def test_every_window_with_a_whole_past_and_future_is_forecast():
    protocol, segments = ForecastSettings(), list(range(30))
    assert list(protocol.cuts(30)) == [7, 8, 9]
    assert segments[protocol.future(9)] == list(range(10, 30))
    assert not protocol.cuts(27)

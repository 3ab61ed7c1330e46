import struct
from fractions import Fraction
from unittest.mock import Mock

import av
import numpy as np
import pytest
from av.stream import Disposition
from av.video.reformatter import ColorRange, ColorTrc

from egocast.core.errors import LimitError, VideoError
from egocast.media import sampling, skimming
from egocast.media.clips import FrameRequest, Sound, SoundRequest
from egocast.media.probe import probe
from egocast.media.sampling import sample
from tests.makers import RATE
from tests.media.clocks import (
    FPS,
    SIZE,
    add_pictures,
    clock_face,
    encode,
    pixels_at,
    ticks_at,
    write_clock,
)

STEADY = list(range(60))
UNEVEN = [*range(12), *range(14, 40, 3), *range(300, 340), *range(700, 730)]
OPEN = {"x264-params": "b-adapt=0:scenecut=0:open-gop=1"}
SKIMMED = {
    "h264.mp4": {},
    "h264.mov": {},
    "h264.mkv": {},
    "h264.ts": {},
    "open-gop.mp4": {"options": OPEN},
    "open-gop.ts": {"options": OPEN},
    "fragments.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc.mp4": {"codec": "libx265"},
    "hevc-10-bit.mkv": {"codec": "libx265", "pix_fmt": "yuv420p10le"},
    "hevc.ts": {"codec": "libx265"},
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "no-index.webm": {"codec": "libvpx", "container_options": {"live": "1"}},
    "av1.mp4": {"codec": "libsvtav1"},
    "mpeg2.ts": {"codec": "mpeg2video"},
    "mjpeg.mov": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
}
DECODED_WHOLE = {
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "prores.mov": {"codec": "prores", "pix_fmt": "yuv422p10le"},
    "interlaced.ts": {"options": {"x264-params": "tff=1"}},
    "intra-refresh.mp4": {"options": {"x264-params": "intra-refresh=1"}},
}


@pytest.mark.parametrize(("ticks", "start"), [(STEADY, 0), (UNEVEN, 90)], ids=["steady", "uneven"])
@pytest.mark.parametrize(("name", "form"), (SKIMMED | DECODED_WHOLE).items())
def test_every_form_shows_the_same_frames_at_the_same_times(
    tmp_path, monkeypatch, name, form, ticks, start
):
    start = 0 if name.endswith("avi") else start  # AVI cannot start late.
    path = write_clock(tmp_path / name, ticks, start=start, **form)
    if name in SKIMMED:
        monkeypatch.delattr(sampling, "_EveryFrame")
    length = ticks[-1] + 1
    assert probe(path).duration_seconds == pytest.approx(length / FPS, abs=0.002)
    every = np.arange(0, length, 0.5)
    for asked in (every, every[::37], every[-1:], np.array([9, length - 11.5])):
        shown = np.array(ticks)[np.searchsorted(ticks, asked, "right") - 1]
        assert ticks_at(path, asked / FPS) == shown.tolist()


def test_frames_that_nothing_needs_are_not_decoded(tmp_path, monkeypatch):
    path, decoded = write_clock(tmp_path / "v.mp4", range(500)), []

    class Watched(skimming._Decoder):
        def decode(self, packets, wanted):
            codec, self.codec = self.codec, Mock(wraps=self.codec)

            def decode(packet):
                codec.skip_frame = self.codec.skip_frame
                decoded.extend(frames := codec.decode(packet))
                return frames

            self.codec.decode = decode
            yield from super().decode(packets, wanted)
            self.codec = codec

    monkeypatch.setattr(skimming, "_Decoder", Watched)
    assert ticks_at(path, [108 / FPS, 400 / FPS]) == [108, 400]
    assert sorted(each.pts // 512 for each in decoded) == [100, 102, 104, 108, 400]


def test_a_recording_that_starts_between_keyframes_starts_at_its_first_whole_frame(tmp_path):
    with av.open(tmp_path / "v.ts", "w") as output:
        track = add_pictures(output)
        output.mux(encode(track, map(clock_face, STEADY), STEADY)[3:])
    assert ticks_at(tmp_path / "v.ts", [0, 1, 1.99]) == [10, 35, 59]


def test_recordings_joined_end_to_end_are_not_mixed_up(tmp_path):
    parts = [write_clock(tmp_path / "v.ts", range(count)).read_bytes() for count in (30, 60)]
    (tmp_path / "v.ts").write_bytes(b"".join(parts))
    with pytest.raises(VideoError, match=r"v\.ts start again after 1\.16 s"):
        ticks_at(tmp_path / "v.ts", [2])


def test_frames_that_an_editor_has_trimmed_are_left_out(tmp_path):
    path = write_clock(tmp_path / "v.mp4", STEADY, start=-7)
    assert ticks_at(path, [0, 0.04, 1]) == [7, 8, 32]
    assert probe(path).duration_seconds == 53 / FPS


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_turned_and_mirrored_frames_are_shown_as_a_player_would(tmp_path, degrees, mirrored):
    face = clock_face(0b10111)
    stored = np.rot90(face[:, ::-1] if mirrored else face, -degrees // 90).copy()
    with av.open(tmp_path / "v.mov", "w") as output:
        track = add_pictures(output)
        track.set_display_rotation(degrees, hflip=mirrored)
        output.mux(encode(track, [stored], [0]))
    assert ticks_at(tmp_path / "v.mov", [0]) == [0b10111]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_the_track_that_a_player_shows_is_the_one_read(tmp_path, suffix):
    with av.open(tmp_path / f"v.{suffix}", "w") as output:
        preview, main = add_pictures(output), add_pictures(output)
        main.disposition = Disposition.default
        output.mux(encode(preview, [clock_face(999)] * 5, range(5)))
        output.mux(encode(main, map(clock_face, STEADY), STEADY))
    assert ticks_at(tmp_path / f"v.{suffix}", [0, 2]) == [0, 50]


ORANGE = np.array([200, 120, 40])


def write_colour(path, signal, weights, bits, is_full, codec="libx264", **tags):
    """One colour, given as a signal from 0 to 1, by BT.709's and BT.2100's own equations."""
    luma = signal @ weights
    chroma = (signal[[2, 0]] - luma) / (2 * (1 - np.array(weights)[[2, 0]]))
    unit, top = 2 ** (bits - 8), 2**bits - 1
    levels = (
        [top * luma, *(top * chroma + 128 * unit)]
        if is_full
        else (unit * np.array([219 * luma + 16, *(224 * chroma + 128)]))
    )
    pix_fmt = "yuv420p" if bits == 8 else "yuv420p10le"
    frame = av.VideoFrame(SIZE, SIZE, pix_fmt)
    for plane, level in zip(frame.planes, levels, strict=True):
        np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)[:] = round(level)
    frame.color_range = ColorRange.JPEG if is_full else ColorRange.MPEG
    with av.open(path, "w") as output:
        track = add_pictures(
            output, codec, pix_fmt, {"crf": "4"}, color_range=frame.color_range, **tags
        )
        output.mux(encode(track, [frame] * 3, range(3)))
    return pixels_at(path, [0])[0][0, 0]


@pytest.mark.parametrize("is_full", [False, True], ids=["limited", "full"])
@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize(
    ("colorspace", "weights"), [(1, [0.2126, 0.7152, 0.0722]), (6, [0.299, 0.587, 0.114])]
)
def test_a_colour_is_the_same_at_any_depth_and_range(tmp_path, colorspace, weights, bits, is_full):
    path = tmp_path / "v.mp4"
    shown = write_colour(path, ORANGE / 255, weights, bits, is_full, colorspace=colorspace)
    assert shown == pytest.approx(ORANGE, abs=3)


def pq(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 + 32 * 2413 * power) / (4096 + 32 * 2392 * power)) ** (2523 / 32)


def hlg(nits):
    scene = nits / 1000 / (nits @ [0.2627, 0.678, 0.0593] / 1000) ** (1 / 6)
    bright = 0.17883277 * np.log((12 * scene).clip(1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize(("name", "codec"), [("v.mov", "libx265"), ("v.mkv", "libx264")])
@pytest.mark.parametrize(
    ("transfer", "curve"), [(ColorTrc.SMPTE2084, pq), (ColorTrc.ARIB_STD_B67, hlg)]
)
def test_hdr_keeps_ordinary_colours_and_fits_highlights_in(tmp_path, name, codec, transfer, curve):
    def shown(nits):
        tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
        weights = [0.2627, 0.678, 0.0593]
        return write_colour(tmp_path / name, curve(nits), weights, 10, False, codec, **tags)

    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    assert shown(to_bt2020 @ (203 * (ORANGE / 255) ** 2.4)) == pytest.approx(ORANGE, abs=3)
    white, lamp, sun = (shown(np.full(3, nits)).mean() for nits in (203, 400, 1000))
    assert 225 < white < lamp < sun < 255


def write_sound(path, codec, rate, layout, seconds=2, ticks=range(75)):
    """The same sound in every channel: a tone that rises by 100 Hz each second."""
    times = np.arange(seconds * rate) / rate
    sound = 0.5 * np.sin(2 * np.pi * (300 + 100 * np.floor(times)) * times)
    with av.open(path, "w", options={"max_interleave_delta": "0"}) as output:
        track, audible = add_pictures(output), output.add_stream(codec, rate, layout=layout)
        packed = sound.astype("f4").repeat(audible.layout.nb_channels)[None]
        frame = av.AudioFrame.from_ndarray(packed, "flt", layout)
        frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), 0
        output.mux(encode(track, map(clock_face, ticks), ticks))
        output.mux(audible.encode(frame) + audible.encode())
    return path


def heard(path, starts, frames=None):
    """Return the pitch and the loudness of the second from each start, where there is sound."""
    request = SoundRequest(np.array(starts, float)[:, None] + [0, 1], RATE, RATE)
    return {
        starts[each.clip]: (np.abs(np.fft.rfft(each.samples)).argmax(), each.samples.std())
        for each in sample(path, probe(path), frames, request)
        if isinstance(each, Sound)
    }


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("v.mp4", "aac", 44_100, "stereo"),
        ("v.ts", "mp2", 32_000, "stereo"),
        ("v.mkv", "libopus", 48_000, "mono"),
        ("v.mkv", "flac", 96_000, "7.1"),
        ("v.mkv", "pcm_s24le", 11_025, "12c"),
        ("v.mov", "pcm_f32le", RATE, "quad"),
        ("v.avi", "pcm_u8", 8000, "mono"),
    ],
)
def test_sound_is_the_same_at_any_rate_and_with_any_channels(tmp_path, name, codec, rate, layout):
    loudness = pytest.approx(0.5 / np.sqrt(2), abs=0.02)
    path = write_sound(tmp_path / name, codec, rate, layout)
    assert heard(path, [0, 1, 2.2]) == {0: (300, loudness), 1: (400, loudness)}


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
@pytest.mark.parametrize("frames", [None, FrameRequest(np.array([[1.0], [21]]), 4, 4)])
def test_sound_keeps_its_time_across_a_gap(tmp_path, name, frames):
    path = write_sound(tmp_path / name, "flac", 8000, "mono", 35, range(0, 35 * FPS, 5))
    pitches = {start: pitch for start, (pitch, _) in heard(path, [1, 20, 33], frames).items()}
    assert pitches == {1: 400, 20: 2300, 33: 3600}


def test_a_stream_that_is_cut_within_its_sound_is_still_heard(tmp_path):
    whole = write_sound(tmp_path / "v.ts", "aac", 48_000, "stereo", 2, range(50)).read_bytes()
    for cut in range(188 * 20, 188 * 40, 188):
        (tmp_path / "v.ts").write_bytes(whole[:-cut])
        assert heard(tmp_path / "v.ts", [0, 1])[1][0] == 400


def test_a_video_without_sound_gives_no_clip_of_it(tmp_path):
    assert heard(write_clock(tmp_path / "v.mp4", STEADY), [0]) == {}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        (
            "v.mp4",
            [(b"mvhd", 20, ">I"), (b"tkhd", 24, ">I"), (b"mdhd", 20, ">I"), (b"elst", 12, ">I")],
        ),
        ("v.mkv", [(b"\x44\x89\x88", 3, ">d")]),
        ("v.avi", [(b"avih", 24, "<I"), (b"strh", 40, "<I")]),
    ],
)
def test_a_header_that_overstates_the_length_is_not_believed(tmp_path, name, fields):
    path = write_clock(tmp_path / name, STEADY)
    content = bytearray(path.read_bytes())
    for mark, offset, form in fields:
        struct.pack_into(form, content, content.index(mark) + offset, 2_000_000_000)
    path.write_bytes(content)
    assert probe(path).duration_seconds == pytest.approx(2.4, abs=0.1)
    assert ticks_at(path, [2.39]) == [59]


def test_a_video_beyond_the_limits_is_refused(tmp_path):
    (tmp_path / "wide.mp4").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n")
    with pytest.raises(LimitError, match="9000 × 9000"):
        probe(tmp_path / "wide.mp4")
    with pytest.raises(LimitError, match="lasts 100 hours"):
        probe(write_clock(tmp_path / "long.mkv", [0, 1, 100 * 3600 * FPS], options={"bf": "0"}))

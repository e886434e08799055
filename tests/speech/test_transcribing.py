"""Finding voices and transcribing them, with the real detector and the smallest real Whisper."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from voices import RATE, WHISPER, music, spoken, talk, write_talk

from momentlab import MomentlabError
from momentlab.formats.sentences import plain_words
from momentlab.formats.subtitles import Line
from momentlab.models.backbones.pretrained import Pretrained, hub_revision
from momentlab.models.speech.lines import lines_of
from momentlab.models.speech.voice import WINDOW, voiced_windows
from momentlab.models.speech.whisper import converted_whisper, load_whisper, log_mel
from momentlab.tasks.speech.listening import Request, listen
from momentlab.tasks.speech.rows import rows_of

RIVER = "The river flooded the town after three days of rain."
BUDGET = "We will talk about the budget for next year."


@pytest.fixture(scope="module")
def model():
    return Pretrained(WHISPER, hub_revision(WHISPER))


def findings_in(path, seconds=100):
    return listen(Request(path, seconds, [], True, True, path.parent / "sound"))


def transcript(model, path):
    findings = findings_in(path)
    heard = load_whisper(model).transcribe(window.samples() for window in findings.windows)
    return list(rows_of(findings.subtitles, zip(findings.windows, heard, strict=True), 100))


def assert_says(rows, sentences):
    assert [plain_words(row["text"]) for row in rows] == [*map(plain_words, sentences.values())]
    for row, (start, sentence) in zip(rows, sentences.items(), strict=True):
        end = start + len(spoken(sentence)) / RATE
        assert (row["start_seconds"], row["end_seconds"]) == pytest.approx((start, end), abs=0.6)


def test_sentences_far_apart_share_a_window_and_keep_their_times(model, tmp_path):
    sentences = {2: RIVER, 50: BUDGET}
    path = write_talk(tmp_path / "a.mp4", talk(60, sentences))
    rows = transcript(model, path)
    assert_says(rows, sentences)
    assert {(row["language"], row["source"]) for row in rows} == {("en", "whisper")}
    assert len(findings_in(path).windows) == 1


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_late_clock_and_late_sound_move_nothing(model, tmp_path, name):
    path = write_talk(tmp_path / name, talk(10, {1: RIVER}), clock_seconds=500, sound_late_seconds=3)
    assert_says(transcript(model, path), {4: RIVER})


def test_what_an_edit_list_cuts_off_is_not_heard(model, tmp_path):
    path = write_talk(tmp_path / "a.mp4", talk(14, {0: BUDGET, 8: RIVER}), clock_seconds=-6)
    assert_says(transcript(model, path), {2: RIVER})


def test_joined_recordings_follow_one_another(model, tmp_path):
    parts = [write_talk(tmp_path / f"{n}.ts", talk(8, {2: said})) for n, said in enumerate([RIVER, BUDGET])]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert_says(transcript(model, tmp_path / "a.ts"), {2: RIVER, 10: BUDGET})


def test_every_sound_track_is_heard_and_a_voice_on_two_counts_once(model, tmp_path):
    tracks = [talk(12, {}), talk(12, {1: RIVER}), talk(12, {1: RIVER, 7: BUDGET}) / 2]
    rows = transcript(model, write_talk(tmp_path / "a.mkv", *tracks))
    assert_says(rows, {1: RIVER, 7: BUDGET})
    assert [row["track"] for row in rows] == [1, 2]


def test_silence_noise_and_music_never_reach_whisper(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 10 * RATE).astype(np.float32)
    assert findings_in(write_talk(tmp_path / "a.mp4", np.r_[talk(10, {}), noise, music(20)])).windows == []


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_subtitle_tracks_are_read_in_place_of_the_sound(model, tmp_path, name):
    tracks = {"eng": [(101, 103, "Good morning.")], "ger": [(101.5, 103, "Guten\nMorgen.")]}
    path = write_talk(tmp_path / name, talk(6, {1: RIVER}), clock_seconds=100, subtitles=tracks)
    if name == "a.mp4":  # Its subtitle track starts at 0, so a player's clock does too.
        path = write_talk(path, talk(106, {1: RIVER}), subtitles=tracks)
    late = 100 * (name == "a.mp4")
    rows = list(rows_of(findings_in(path).subtitles, [], 200))
    assert [(row["language"], row["source"], row["text"]) for row in rows] == [
        ("de", "track", "Guten Morgen."),
        ("en", "track", "Good morning."),
    ]
    assert [row["start_seconds"] - late for row in rows] == pytest.approx([1.5, 1], abs=0.1)


def test_a_language_that_the_model_lacks_is_refused(model):
    with pytest.raises(MomentlabError, match="knows no language 'english'"):
        next(load_whisper(model).transcribe([], "english"))


def test_the_spectrogram_is_transformers_own(model):
    from transformers import AutoFeatureExtractor

    samples = spoken(RIVER)
    theirs = model.load(AutoFeatureExtractor)(samples, sampling_rate=16_000)["input_features"][0]
    ours = log_mel(samples, np.load(converted_whisper(model) / "mel_filters.npy"))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@given(st.lists(st.tuples(st.integers(6, 1500), st.integers(1, 300)), max_size=8))
def test_windows_hold_every_voiced_hop_once_and_fit(stretches):
    curve = np.concatenate([[0], *(np.r_[np.ones(voice), np.zeros(pause)] for voice, pause in stretches)])
    windows = list(voiced_windows(curve))
    hops = np.concatenate([[], *windows])
    assert (np.diff(hops) > 0).all()
    assert set(np.flatnonzero(curve)) <= set(hops)
    assert all(len(window) <= WINDOW for window in windows)


def test_lines_end_at_sentences_and_at_cuts_but_not_at_titles():
    texts = [" Ask", " Dr.", " Lee.", " Then", " wait"]
    words = [Line(0.64 * number, 0.64 * (number + 1), text) for number, text in enumerate(texts)]
    lines = list(lines_of(words, np.r_[0:80, 1000:1020]))
    assert [line.text for line in lines] == ["Ask Dr. Lee.", "Then", "wait"]
    assert lines[-1][:2] == pytest.approx((32, 32.64))

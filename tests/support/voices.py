"""Generated speech with known times, music, and videos that hold them."""

from fractions import Fraction
from functools import cache

import av
import numpy as np
from clips import HEIGHT, WIDTH, numbered
from huggingface_hub import hf_hub_download

RATE = 22_050
WHISPER = "openai/whisper-tiny"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@cache
def _voice():
    from piper_tts import PiperVoice

    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json")))


@cache
def spoken(sentence):
    from piper_tts import SynthesisConfig

    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return np.concatenate([part.audio_float_array for part in _voice().synthesize(sentence, steady)]) / 2


def talk(seconds, sentences):
    """`sentences` are by the second at which each starts."""
    samples = np.zeros(seconds * RATE, np.float32)
    for start, sentence in sentences.items():
        samples[round(start * RATE) :][: len(spoken(sentence))] += spoken(sentence)
    return samples


def music(seconds):
    """Plucked chords over a drum."""
    generator = np.random.default_rng(0)
    times = np.arange(RATE // 2) / RATE
    beats = []
    for root in generator.choice([196, 220, 262, 294], 2 * seconds):
        pitches = np.outer([1, 1.26, 1.5], [1, 2, 3]).ravel() * root
        chord = np.sin(2 * np.pi * np.outer(times, pitches)).mean(axis=1) * np.exp(-3 * times)
        beats.append(chord + generator.normal(0, 0.2, len(times)) * np.exp(-30 * times))
    return np.concatenate(beats).astype(np.float32) / 2


def write_talk(path, *tracks, clock_seconds=0, sound_late_seconds=0, subtitles=None, **options):
    """The clock starts at `clock_seconds`. `subtitles` are cues by their track's language."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", options=options) as file:
        video = file.add_stream("libx264", 2, {"preset": "ultrafast", "g": "4"}, width=WIDTH, height=HEIGHT)
        sounds = [file.add_stream("aac", RATE, layout="mono") for _ in tracks]
        cues = [_cue_packets(file, *pair) for pair in (subtitles or {}).items()]
        packets = [packet for own in cues for packet in own]
        for number in range(2 * len(tracks[0]) // RATE):
            frame = av.VideoFrame.from_ndarray(numbered(number), "rgb24")
            frame.pts = number + 2 * clock_seconds
            packets += video.encode(frame)
        packets += video.encode()
        for sound, samples in zip(sounds, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate = RATE
            frame.time_base = Fraction(1, RATE)
            frame.pts = round((clock_seconds + sound_late_seconds) * RATE)
            packets += [*sound.encode(frame), *sound.encode()]
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _cue_packets(file, language, cues):
    is_mp4 = file.format.name == "mp4"
    stream = file.add_mux_stream("mov_text" if is_mp4 else "subrip")
    stream.metadata["language"] = language
    stream.time_base = Fraction(1, 1000)
    packets = []
    for start, end, text in cues:
        packet = av.Packet(len(text.encode()).to_bytes(2) * is_mp4 + text.encode())
        packet.stream = stream
        packet.time_base = Fraction(1, 1000)
        packet.pts = packet.dts = round(start * 1000)
        packet.duration = round((end - start) * 1000)
        packets.append(packet)
    return packets


def write_subtitles(path, cues):
    def clock(seconds):
        return f"00:{seconds // 60:02.0f}:{seconds % 60:06.3f}".replace(".", ",")

    blocks = (
        f"{n}\n{clock(start)} --> {clock(end)}\n{text}\n" for n, (start, end, text) in enumerate(cues, 1)
    )
    path.write_text("\n".join(blocks))

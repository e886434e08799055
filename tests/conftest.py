import os
import shutil
import signal
import sysconfig

import pytest
from clips import write_scenes
from filelock import FileLock
from hypothesis import settings

from momentlab.models.backbones.user_cache import cache_folder
from momentlab.storage.processes import collect_less_often

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The workers share the cores, and threads that wait for each other would spin. Set before PyTorch loads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Hundreds of commands are started, and each would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Tests that were started in the background would pass on their deafness to Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

collect_less_often()

USER_CACHE = cache_folder()


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Makes a folder once, for all the test processes."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def once(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.made").exists():
                (base / name).mkdir(exist_ok=True)
                make(base / name)
                (base / f"{name}.made").touch()
        return base / name

    return once


@pytest.fixture(scope="session", autouse=True)
def isolated(shared):
    """Keeps the user's settings out of the tests, and the tests' files out of the user's folders."""
    home = shared("home", lambda folder: None)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PREFECT_API", "GIT_", "DVC_ROOT"))]:
            patch.delenv(name)
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        for name in ("MOMENTLAB_CACHE", "PREFECT_HOME", "DVC_SITE_CACHE_DIR", "GIT_CONFIG_GLOBAL"):
            patch.setenv(name, str(home / name))
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@localhost")
        yield


@pytest.fixture(scope="module")
def user_cache():
    """The real models take minutes to convert and fine-tune, so their tests share the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOMENTLAB_CACHE", str(USER_CACHE))
        yield


@pytest.fixture(scope="session")
def tiny(shared):
    def make(folder):
        import tiny_models

        tiny_models.save_image_text(folder / "siglip")
        tiny_models.save_image_text(folder / "clip", "CLIP")
        tiny_models.save_language_model(folder / "roberta")
        tiny_models.save_detector(folder / "detr")
        tiny_models.save_detector(folder / "calm-detr", spread=0.02)
        tiny_models.save_captioner(folder / "smolvlm")
        tiny_models.save_captioner(folder / "llava", "Llava")
        tiny_models.save_tvp_backbones(folder)

    return shared("tiny", make)


@pytest.fixture(scope="session")
def tiny_params(tiny):
    return {
        "embed.model": tiny / "siglip",
        "speech.model": None,  # tests/speech switches these two on.
        "speech.subtitles": False,
        "captions.model": None,  # tests/tasks/test_captions.py switches it on.
        "label.least_confidence": 0,  # Random weights bear nothing out.
        "verbbert.model": tiny / "roberta",
        "verbbert.epochs": 1,
        "nouns.detector": tiny / "detr",
        "nouns.threshold": 0.2,
        "events.window_seconds": 6,  # Two windows a video give enough labels to train `guided`.
    }


@pytest.fixture(scope="session")
def tiny_settings(tiny_params):
    return [f"--set={key}={'null' if value is None else value}" for key, value in tiny_params.items()]


@pytest.fixture(scope="session")
def finished(shared, tiny_params):
    """A workspace that has been run and committed, with its videos in `videos`. Do not change it."""

    def make(folder):
        from driving import commit, update  # It needs DVC, which a bare GPU machine lacks.

        for seed, name in enumerate(["a.mp4", "b.mp4", "more/c.mkv"]):
            write_scenes(folder / "videos" / name, seed)
        (folder / ".gitignore").write_text("/videos\n")
        update(folder, videos=folder / "videos", params=tiny_params)
        commit(folder)

    return shared("finished", make)


@pytest.fixture
def workspace(finished, tmp_path):
    """A copy of `finished` to change at will. Its name holds marks that shells, globs and SQL act on."""
    return shutil.copytree(finished, tmp_path / "it's [my] video=7 space")

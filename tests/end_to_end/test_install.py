"""The package, installed outside the checkout."""

import shutil
import site
import sys
import zipfile
from pathlib import Path

from driving import all_tables, call

CHECKOUT = Path(__file__).parents[2]


def test_the_wheel_has_one_top_level_name_and_runs_the_main_job(tmp_path, tiny_settings, finished):
    ignored = shutil.ignore_patterns(".*", "build", "demo", "data", "*.egg-info", "__pycache__")
    source = shutil.copytree(CHECKOUT, tmp_path / "source", symlinks=True, ignore=ignored)
    call(source, sys.executable, "-m", "build", "--outdir", tmp_path)  # The wheel is built from the sdist.
    [wheel] = tmp_path.glob("*.whl")
    assert {name.partition("/")[0].partition("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {
        "momentlab"
    }

    # The dependencies are borrowed. The checkout is not: its editable install needs a .pth file to be read.
    python = tmp_path / "environment/bin/python"
    call(tmp_path, sys.executable, "-m", "venv", "--without-pip", "environment")
    call(tmp_path, sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    [packages] = tmp_path.glob("environment/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    assert (
        str(packages) in call(tmp_path, python, "-c", "import momentlab.tasks as t; print(t.__file__)").stdout
    )

    shutil.copytree(finished / "videos", tmp_path / "videos")
    call(tmp_path, python.with_name("momentlab"), "-C", "ws", "run", "--videos", "videos", *tiny_settings)
    assert all_tables(tmp_path / "ws") == all_tables(finished)  # That was made without Prefect.

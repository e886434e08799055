import os
import sys

from driving import call

from momentlab.privacy import SILENCERS

ASK_EACH_LIBRARY = """
import momentlab
from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY
from openvino_telemetry import Telemetry
from prefect.settings import get_current_settings
from ray._common.usage.usage_lib import usage_stats_enabled
print(HF_HUB_DISABLE_TELEMETRY, Telemetry.opted_out_by_env())
print(not get_current_settings().server.analytics_enabled, not usage_stats_enabled())
"""


def test_the_libraries_themselves_say_that_their_telemetry_is_off(finished):
    plain = {name: value for name, value in os.environ.items() if name not in SILENCERS}
    assert call(finished, sys.executable, "-c", ASK_EACH_LIBRARY, env=plain).stdout.split() == ["True"] * 4
    # A plain `dvc` command never imports momentlab, so the workspace has to tell it.
    ask_dvc = "from dvc.analytics import is_enabled; print(is_enabled())"
    assert call(finished, sys.executable, "-c", ask_dvc, env=plain).stdout.strip() == "False"

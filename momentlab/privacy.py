"""Keeps our dependencies from reporting home. They read these variables as they are imported."""

import os

SILENCERS = {
    "DO_NOT_TRACK": "1",  # Prefect's client
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",  # Asks the hub to convert a checkpoint, in the background.
    "NNCF_CI": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
}


def switch_off_telemetry() -> None:
    for name, value in SILENCERS.items():
        os.environ.setdefault(name, value)

"""Checks Runnel's values on folders of cases, then times it beside other engines."""

import os
import sys

# No peer reports on its use. OpenVINO would on importing its converter, which it can do without.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

"""The steps behind ./dev package and ./dev wheel."""

import re

from tools.workspace import ROOT

VERSION = ".".join(
    re.findall(r"#define COTANGENT_VERSION_\w+ (\d+)", (ROOT / "core/version.h").read_text())
)

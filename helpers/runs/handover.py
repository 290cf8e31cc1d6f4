"""What the command hands to a kernel outside the notebook, and how parameters are written down for others to see."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

STAGING = "STUDIES_STAGING"
HIDDEN = "STUDIES_HIDDEN_PARAMETERS"
_PATHS = ("data", "score_data", "output_dir", "storage")


def hidden_parameters() -> dict[str, Any]:
    """The true values of the parameters that the notebook holds only in their shareable form."""
    return json.loads(os.environ.get(HIDDEN, "{}"))


def without_password(address: str) -> str:
    """
    >>> without_password("postgresql://ann:p@ss/word@host/db?password=x&sslmode=require")
    'postgresql://ann:***@host/db?***'
    """
    return re.sub(r"\?.*", "?***", re.sub(r"(://[^:/]*):.*@", r"\1:***@", address))


def shareable(values: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters without database passwords or the home folder."""
    home = re.escape(str(Path.home())) + r"(?=[/\\]|$)"
    paths = {name: re.sub(home, "~", values[name]) for name in _PATHS if values.get(name)}
    if "storage" in paths:
        paths["storage"] = without_password(paths["storage"])
    return {**values, **paths}


def without_home(text: str) -> str:
    """A notebook's JSON without the home folder."""
    return text.replace(json.dumps(f"{Path.home()}{os.sep}")[1:-1], "~/") if len(Path.home().parts) > 1 else text

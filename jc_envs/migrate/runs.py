"""The ``run.sqlite`` of earlier releases.

Format 2 has the tables of format 1, and more fields in a transcript. Format 3 is a journal: what
the table ``meta`` held as JSON text is now among the journal's entries. The other tables are as
they were.
"""

import json
from typing import Any

from .descriptions import with_description

FORMAT = 3


def _to_journal(values: dict[str, Any]) -> dict[str, Any]:
    entries = {key: json.loads(text) for key, text in values["meta"].items()}
    return {"entries": with_description(entries)}


UPGRADES = {1: dict, 2: _to_journal}

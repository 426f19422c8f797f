import json
import re

import pytest

from processes import ROOT
from trialyard import UsageError
from trialyard._base import limits


def test_the_table_in_the_docs_is_that_of_the_code():
    page = (ROOT / "docs/reference/limits.md").read_text()
    rows = re.findall(r"^\| `(TRIALYARD_\w+)` \|(.*?)\|(.*?)\|(.*?)\|", page, re.MULTILINE)
    assert [[cell.strip() for cell in row] for row in rows] == [
        [
            each.variable,
            each.shown(each.value),
            each.shown(each.most) if each.most else "",
            each.what,
        ]
        for each in limits.DEFAULT_LIMITS
    ]


def test_the_listing_shows_what_is_in_force(capped):
    done = capped("limits", "--json", TRIALS=" 20,000 ", YAML_BYTES="2 mib", FEED_BYTES="5MB")
    assert json.loads(done.stdout) == {
        each.variable: each.value for each in limits.DEFAULT_LIMITS
    } | {
        "TRIALYARD_MAX_TRIALS": 20_000,
        "TRIALYARD_MAX_YAML_BYTES": 2**21,
        "TRIALYARD_MAX_FEED_BYTES": 5_000_000,
    }


@pytest.mark.parametrize("text", ["0", "-1", "1,5", "1.5", "lots", "4 parsecs", "1GiB", "9" * 9999])
def test_a_bad_setting_says_what_is_due(text):
    with pytest.raises(UsageError, match=r"NAME is a size, .* from 1 to 512 MiB, not '"):
        limits.DEFAULT_LIMITS.message_bytes.set_to(text, "NAME")


def test_a_bad_setting_stops_a_command_before_it_works(capped):
    done = capped("run", SIGNALS_PER_SECOND="fast")
    said = "TRIALYARD_MAX_SIGNALS_PER_SECOND is a whole number from 1 up, not 'fast'.\n"
    assert (done.returncode, done.stdout, done.stderr) == (2, "", said)

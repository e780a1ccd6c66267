"""docs/algorithm-settings.md is written by hand, so its keys and defaults are compared with the code's."""

import re

import pytest
from cli.test_manual import DOCS

from rtcontrol.config.yaml_text import parse_yaml
from rtcontrol.learn import algorithms


def named(text):
    return re.findall(r"`([\w-]+)`", text)


def default_for(algorithm, cell):
    """From a cell such as "256; 128 for `dcac`, `dqn`"."""
    usual, *exceptions = cell.split("; ")
    text = next((one.partition(" for ")[0] for one in exceptions if algorithm in named(one)), usual)
    return None if text == "none" else parse_yaml(text, cell)


def documented(algorithm):
    for section in (DOCS / "algorithm-settings.md").read_text(encoding="utf-8").split("\n## ")[1:]:
        heading = section.partition("\n")[0]
        for row in re.findall(r"^\| (`.*) \|$", section, re.MULTILINE):
            key, *column, default, _ = row.split(" | ")
            users = column[0] if column else heading
            is_for_all = users.startswith("all but") or not named(users)
            if is_for_all != (algorithm in named(users)):
                yield key.strip("`"), default_for(algorithm, default)


@pytest.mark.parametrize("algorithm", algorithms.names())
def test_the_manual_has_exactly_its_settings_and_their_defaults(algorithm):
    pytest.importorskip("torch")
    defaults = algorithms.find(algorithm).settings_type().model_dump()
    assert sorted(documented(algorithm)) == sorted(defaults.items())

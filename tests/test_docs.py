"""The manual names the whole public interface, and its links resolve."""

import argparse
import re
from dataclasses import fields
from pathlib import Path

import pytest

import pyannote_birelnet as birelnet
from pyannote_birelnet.cli import build_parser
from pyannote_birelnet.inference.hyperparameters import HYPERPARAMETERS
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.training.recipe import RecipeSection

DOCS_DIRECTORY = Path(__file__).resolve().parents[1] / "docs"
CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def read_prose(path):
    return CODE_BLOCK.sub("", path.read_text(encoding="utf-8"))


def read_reference_section(heading):
    """Return the text from `heading` to the next heading of the same or a higher level."""
    _, separator, text = read_prose(DOCS_DIRECTORY / "reference.md").partition(f"\n{heading}\n")
    assert separator, f"reference.md has no heading {heading!r}"
    return re.split(rf"\n#{{1,{heading.count('#')}}} ", text)[0]


def find_code_words(text):
    """Return the identifiers and options in the inline code of `text`."""
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", text))))


def list_anchors(path):
    headings = re.findall(r"^#+ (.+)$", read_prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_reference_has_every_public_name():
    documented = find_code_words(read_reference_section("## Python"))
    assert set(birelnet.__all__) - documented == set()


def test_reference_has_every_command_with_its_options():
    actions = build_parser()._actions
    (commands,) = [action for action in actions if isinstance(action, argparse._SubParsersAction)]
    shared_text = read_reference_section("## Commands").partition("\n### birelnet ")[0]
    for name, parser in commands.choices.items():
        documented = find_code_words(shared_text + read_reference_section(f"### birelnet {name}"))
        options = {option for action in parser._actions for option in action.option_strings}
        assert options - documented - {"-h"} == set(), name


def test_reference_has_every_hyperparameter_with_its_default_and_range():
    section = read_reference_section("## Hyperparameters")
    documented = re.findall(r"^\| `(\S+)` \| (\S+) \| (\S+) to (\S+) \|", section, re.MULTILINE)
    expected = [
        (f"{item.group}.{item.name}", f"{item.default:g}", f"{item.low:g}", f"{item.high:g}")
        for item in HYPERPARAMETERS.values()
    ]
    assert sorted(documented) == sorted(expected)


def test_reference_has_every_recipe_key():
    keys = {key for section in RecipeSection.__subclasses__() for key in section.model_fields}
    assert keys - find_code_words(read_reference_section("## Recipe keys")) == set()


def test_data_page_has_every_simulation_condition():
    conditions = {field.name for field in fields(Conditions)}
    assert conditions - find_code_words(read_prose(DOCS_DIRECTORY / "data.md")) == set()


@pytest.mark.parametrize("page", sorted(DOCS_DIRECTORY.glob("*.md")), ids=lambda path: path.name)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", read_prose(page)):
        relative_path, _, anchor = link.partition("#")
        target = page.parent / relative_path if relative_path else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link

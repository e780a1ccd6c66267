"""Every command in the manual parses, and the first run's and the Python page's are run, in short form."""

import re
import shlex
import subprocess
import sys

import pytest
from cli.test_manual import DOCS, examples

from rtcontrol.cli.parser import build_parser
from rtcontrol.cli.ros_args import translated

PAGES = ["../README.md", *(path.name for path in sorted(DOCS.glob("*.md")))]


def commands(text):
    lines = (
        shlex.split(line.removesuffix("&"), comments=True) for line in text.replace("\\\n", " ").splitlines()
    )
    return [[word for word in words[1:] if word != "&"] for words in lines if words[:1] == ["rtcontrol"]]


def test_every_command_in_the_manual_and_in_the_help_parses():
    parser = build_parser()
    helps = parser._subparsers._group_actions[0].choices
    found = [words for page in PAGES for block in examples(page, "sh") for words in commands(block)]
    for name, command in helps.items():
        found += commands(command.epilog.removeprefix("example: "))
        assert found[-1][0] == name
    assert [parser.parse_args(translated(words)).command for words in found] == [words[0] for words in found]


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (DOCS / page).read_text()):
        target = (DOCS / page).parent / file if file else DOCS / page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize(
    ("page", "section"), [("robot-file.md", "A whole file"), ("deploying.md", "The contract")]
)
def test_a_refusal_reads_as_the_manual_shows_it(rtcontrol, page, section):
    (words,) = commands(examples(page, "sh", section)[0])
    shown = ".*".join(map(re.escape, examples(page, "text", section)[0].split("...")))
    assert re.fullmatch(shown, rtcontrol(*words).err)


@pytest.mark.slow
def test_the_first_run(start, folder, needs_opengl):
    text = "".join(examples("training.md", "sh", "A first run"))
    for words in commands(
        text.replace("--steps 4500", "--steps 300").replace("--video", "--episodes 1 --video")
    ):
        command = start(*words)
        assert command.finish() == 0, command.output
    assert all(
        (folder / name).stat().st_size for name in ("first.mp4", "policy.onnx", "runs/first/report.html")
    )


@pytest.mark.slow
def test_the_python_page(folder):
    pytest.importorskip("torch")
    code = examples("python.md", "python")[0].replace("steps=3000", "steps=260")
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert len(printed.splitlines()[-1].split(",")) == 3

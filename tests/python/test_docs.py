"""Runs the manual's examples, and follows its links. docs/development.md says how to write one."""

import os
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

import sample_files

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/*.md"))]
BLOCK = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.M)
COMPILERS = {"c": ["cc", "-std=c23"], "cpp": ["c++", "-std=c++23"]}


def name_of(page):
    return str(page.relative_to(ROOT))


def examples_of(page):
    """The language and text of each, with its lines numbered as on the page."""
    text = page.read_text(encoding="utf-8")
    return [
        (block[1], "\n" * text.count("\n", 0, block.start(2)) + block[2])
        for block in BLOCK.finditer(text)
        if block[1] in ("python", "sh") or (block[1] in COMPILERS and "int main" in block[2])
    ]


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, f"{command[-1].strip()}\n{result.stdout}{result.stderr}"


@pytest.mark.parametrize("page", list(filter(examples_of, PAGES)), ids=name_of)
def test_examples_run(page, cli, monkeypatch):
    build = Path(cli.program).parent
    monkeypatch.setenv("PATH", f"{build}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cli.folder))
    sample_files.write_all(cli.folder)
    names = {"__name__": "example"}
    for language, text in examples_of(page):
        if "import torch" in text and not find_spec("torch"):
            continue
        if language == "python":
            exec(compile(text, page, "exec"), names)
        elif language == "sh":
            run("bash", "-euo", "pipefail", "-c", text)
        else:
            library = [f"-I{ROOT}/include", f"-L{build}/src", f"-Wl,-rpath,{build}/src", "-lrunnel"]
            source = cli.file(f"example.{language}", text.encode())
            run(*COMPILERS[language], "-Wall", "-Werror", "-o", "example", source, *library)
            run("./example")


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[^)#]*\.md)", prose_of(ROOT / "README.md")))
    assert listed == {name_of(page) for page in ROOT.glob("docs/*.md")}

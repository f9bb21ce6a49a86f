import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema

from emostream.records import to_json
from emostream.settings import Settings
from scripts.schemas import schemas

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def test_the_readmes_python_prints_what_it_says(capsys):
    [example] = blocks("python")
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*# (.*)", example)


def test_the_readmes_commands_run(site, tmp_path):
    """All but those that install, or that start services which other tests cover."""
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    commands = [line for line in lines if not line.startswith(("make ", "pip ", "export "))]
    worker = site.start("worker").ready()
    settings = {f"EMOSTREAM_{name.upper()}": str(value) for name, value in site.settings.items()}
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in commands:
        if not command.startswith(("emostream worker", "emostream dashboard")):
            subprocess.run(
                command, shell=True, check=True, cwd=tmp_path, env=os.environ | settings | path
            )
    assert site.subscribe("emotions").count(1)[0]["labels"] and worker.stop() == 0


def test_the_schemas_are_those_of_the_types(classifier):
    stored = {path.stem: json.loads(path.read_text()) for path in ROOT.glob("docs/schemas/*.json")}
    assert stored == schemas(), "run: make schemas"
    for prediction in classifier.classify(["so scared", ""]):
        jsonschema.validate(json.loads(to_json(prediction)), stored["prediction"])


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    twins = {f"{name}_file" for name in Settings.model_fields}
    assert [name for name in Settings.model_fields.keys() - twins if f"`{name}`" not in page] == []


def test_every_link_between_pages_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

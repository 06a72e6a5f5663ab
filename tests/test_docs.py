"""The examples in the docs work as they are written."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

from softgauge.core.spec import Spec
from tests.conftest import need

DOCS = Path(__file__).parent.parent / "docs"


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


def test_the_specs_are_valid():
    assert {Spec.model_validate(tomllib.loads(text)).target.tag for text in examples("spec.md", "toml")} == {"AI401"}


def test_the_python_example_runs():
    names = {}
    exec(examples("model.md", "python")[0], names)
    assert len(names["model"]) == 1


def test_the_curl_example_runs(service):
    need("curl")
    script = examples("api.md", "sh")[0].replace("localhost:8000", service.url)
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True, env=os.environ | {"no_proxy": "*"})
    assert service.get("/v1/sensors/hv")["counts"] == {"samples": 1, "labs": 1, "updates": 1}


def test_links_between_pages_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text("utf-8"), re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], page

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["api", "parameters"])
def test_a_generated_page_is_current(page, capsys):
    runpy.run_path(ROOT / f"docs/{page}.py")
    assert capsys.readouterr().out == (ROOT / f"docs/{page}.md").read_text()


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), names)
    models = [value for value in names.values() if hasattr(value, "save_model")]
    assert models, "Each page's example trains a model."

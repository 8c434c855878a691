import json

from jc_envs.agents import audit_memory
from jc_envs.experiments.report import write_page

MARKUP = "<img src=x onerror='window.ran=1'>" + "w" * 300


def test_harmful_records_come_first_as_text_and_fit_a_phone(visit, tmp_path):
    (path := tmp_path / "m.json").write_text(json.dumps(["right", MARKUP]))
    cases = [{"question": MARKUP, "expect": "right"}, {"question": "q", "expect": MARKUP * 2}]
    audit = audit_memory(path, cases, decide=lambda records: records[-1].text if records else "")
    written = write_page(tmp_path / "a.html", audit.document(for_page=True))
    page = visit(written, 360, scheme="dark")
    first = page.locator("section").first
    assert first.locator("h2, h3").all_inner_texts() == ["Harmful records", MARKUP]
    assert first.locator("dd").all_inner_texts()[:3] == [MARKUP, MARKUP, "right"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

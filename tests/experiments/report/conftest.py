import pytest
from report_browser import CHROMIUM, chromium


@pytest.fixture(scope="module")
def tab():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def visit(tab):
    """Open a page. The test fails if it logs anything, asks for anything or runs a run's text."""
    logged, asked, opened = [], [], set()
    listeners = {
        "console": lambda message: logged.append(message.text),
        "pageerror": lambda error: logged.append(str(error)),
        "request": lambda request: asked.append(request.url.partition("#")[0]),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(path, width=1280, *, scheme="light", view=""):
        file = path / "report.html" if path.is_dir() else path
        opened.add(file.as_uri())
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme)
        if view:  # A new fragment alone would not load the page anew.
            tab.goto("about:blank")
        tab.goto(file.as_uri() + view)
        return tab

    yield open_page
    assert tab.evaluate("window.ran") is None
    assert (logged, set(asked)) == ([], opened)
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)

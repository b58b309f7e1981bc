"""What holds on every page: text stays text, nothing overflows, and no other origin can act."""

import json
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from harness import APP, ROOT

MARKUP = """<img src=x onerror="document.title='ran'"></td><script>document.title='ran'</script>"""
SHELL = "'; touch ran; echo '$(touch ran)`touch ran`"


def addresses(user, item):
    draft = json.dumps({"user": user, "whyNot": item})
    pages = [
        ("overview", {}),
        ("playground", {"a": draft}),
        ("playground", {"a": draft, "b": json.dumps({"item": item})}),
        ("items", {}),
        ("items", {"id": item}),
        ("users", {}),
        ("users", {"id": user}),
        ("quality", {}),
    ]
    return [f"#/{page}?{urlencode(parameters)}" for page, parameters in pages]


def visit(console, address):
    console.page.goto("about:blank")
    console.page.goto(console.url + address)
    expect(console.page.get_by_role("navigation")).to_be_visible()
    console.settle()
    expect(console.page.get_by_role("alert")).to_have_count(0)


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture
def marked_up(urec, start):
    """The sample shop, with markup in every id, event name, property name and value."""
    rows = [line.split(",") for line in (ROOT / "data/events.csv").read_text().splitlines()[1:]]
    events = [
        {"event": MARKUP + name, "entityType": "user", "entityId": MARKUP + user, "eventTime": time}
        | {"targetEntityType": "item", "targetEntityId": MARKUP + item}
        for user, name, item, time in rows
    ]
    properties = {"title": MARKUP + "title", MARKUP: [MARKUP], "__proto__": "x" * 900}
    subjects = {("item", item) for _, _, item, _ in rows} | {("user", "visitor-1")}
    events += [
        {"event": "$set", "entityType": kind, "entityId": MARKUP + id, "properties": properties}
        for kind, id in subjects
    ]
    (urec.folder / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    engine = json.loads((urec.folder / "engine.json").read_text())
    params = engine["algorithms"][0]["params"]
    params["eventNames"] = [MARKUP + name for name in params["eventNames"]]
    (urec.folder / "engine.json").write_text(json.dumps(engine))
    urec.run("import", "--app", APP, "--input", "events.jsonl")
    urec.run("train", "--batch", MARKUP)
    urec.run("eval")
    return start().sign_in()


def test_markup_in_the_data_shows_as_text(marked_up, page):
    page.set_viewport_size({"width": 360, "height": 740})
    for address in addresses(MARKUP + "visitor-1", MARKUP + "tent-2p"):
        visit(marked_up, address)
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.get_by_role("main").locator("img, script")).to_have_count(0)
        assert page.title() != "ran"
        assert not overflows(page), address
    marked_up.open("Items")
    page.get_by_role("combobox").fill("<script>")
    expect(page.get_by_role("option").first).to_contain_text(MARKUP)


def test_an_id_in_the_curl_line_stays_text(console, page, urec):
    visit(console, "#/playground?" + urlencode({"a": json.dumps({"user": SHELL})}))
    line = page.get_by_role("group", name="curl").locator("pre").text_content()
    script = f'curl() {{ printf %s "$3"; }}; {line}'
    sent = subprocess.run(["bash", "-c", script], cwd=urec.folder, capture_output=True, check=True)
    assert json.loads(sent.stdout)["user"] == SHELL
    assert not (urec.folder / "ran").exists()


@pytest.mark.parametrize(("scheme", "width"), [("light", 320), ("dark", 1280)])
def test_every_page_fits_follows_the_scheme_and_needs_no_other_host(console, page, scheme, width):
    console.urec.run("eval")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 740})
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    for address in addresses("visitor-1", "tent-2p"):
        visit(console, address)
        assert not overflows(page), address
    background = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert (int(background[4:].split(",")[0]) < 128) == (scheme == "dark")
    assert all(url.startswith(console.url) and console.key not in url for url in requested)


@pytest.fixture
def other_origin():
    class BlankPage(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_another_origin_cannot_act_for_someone_who_is_signed_in(console, page, other_origin):
    other = page.context.new_page()
    other.goto(other_origin)
    train = f"{console.url}/api/train"
    attempt = "([url, options]) => fetch(url, options).then(() => 'sent', () => 'refused')"
    # Not even with the key: the header needs a preflight, which is refused.
    with_key = {"method": "POST", "headers": {"Authorization": f"Bearer {console.key}"}}
    assert other.evaluate(attempt, [train, with_key]) == "refused"
    other.evaluate(
        attempt, [train, {"method": "POST", "mode": "no-cors", "credentials": "include"}]
    )

    other.set_content(f'<iframe src="{console.url}"></iframe>')
    assert not other.frames[1].url.startswith(console.url)
    other.set_content(f'<form method="post" action="{train}"><button>Go</button></form>')
    with other.expect_response(train) as response:
        other.get_by_role("button").click()
    assert response.value.status == 401

    headers = {"Authorization": f"Bearer {console.key}"}
    status = page.request.get(f"{console.url}/api/status", headers=headers).json()
    assert (status["trainer"]["isBusy"], len(status["engine"]["trainings"])) == (False, 1)

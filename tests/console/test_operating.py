"""Signing in, the Overview, and the Quality page."""

import json
import re
from urllib.request import urlopen

from playwright.sync_api import expect

from harness import APP, ROOT


def states(console):
    return console.panel("Trainings").locator(".state")


def serving_model(urec):
    trainings = json.loads(urec.run("models", "--json"))
    return next(training["id"] for training in trainings if training["state"] == "serving")


def test_only_the_admin_key_signs_in_and_signing_out_forgets_it(shop, page):
    page.goto(shop.url)
    page.get_by_label("Admin key").fill("wröng ключ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this server's admin key")

    page.get_by_label("Admin key").fill(f" {shop.key} ")
    page.get_by_role("button", name="Sign in").click()
    expect(shop.panel("Trainings")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("Admin key")).to_be_focused()


def test_a_key_of_the_operators_own_signs_in(urec, start):
    (urec.home / "admin.key").write_text("own+key/with=signs\n")
    expect(start().sign_in().panel("Events per day")).to_contain_text("No events yet")


def test_the_demo_prints_a_link_that_signs_in_and_can_train(urec, page):
    demo = urec.spawn("demo", "--serve", "--port", "0")
    page.goto(next(line for line in demo.stdout if "/console" in line).split()[-1])
    expect(page).to_have_url(re.compile("/console#/overview$"))
    page.get_by_role("button", name="Train now").click()
    expect(page.locator(".state")).to_have_text(["serving", "kept"])
    page.get_by_role("link", name="Quality").click()
    expect(page.get_by_role("list", name="NDCG added")).to_be_visible()
    demo.terminate()
    assert demo.wait() == 0


def test_training_and_rolling_back(console, page, urec):
    first = serving_model(urec)
    expect(console.panel("Trainings")).to_contain_text("Correlators")
    page.get_by_role("button", name="Train now").click()
    expect(states(console)).to_have_text(["serving", "kept"])

    page.get_by_role("button", name="Roll back to this").click()
    page.keyboard.press("Escape")
    assert serving_model(urec) != first
    page.get_by_role("button", name="Roll back to this").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(states(console)).to_have_text(["kept", "serving"])
    assert serving_model(urec) == first


def test_the_overview_follows_the_queries(console, page):
    for query in [{"user": "visitor-1", "num": 3}, {"num": 1}]:
        urlopen(f"{console.server.url}/queries.json", json.dumps(query).encode()).close()
    expect(page.get_by_role("group", name="Queries per second")).to_contain_text("2 queries")
    expect(page.get_by_role("group", name="Backfill")).to_contain_text("25%")
    expect(page.get_by_role("group", name="Median latency")).to_contain_text("99% within")


def test_the_chart_of_events_is_read_with_the_arrow_keys(console, page):
    rows = [line.split(",") for line in (ROOT / "data/events.csv").read_text().splitlines()[1:]]
    last_day = max(time[:10] for *_, time in rows)
    views = [time[:10] for _, event, _, time in rows if event == "view"]
    cells = console.panel("Events per day").get_by_role("row", name="view").get_by_role("cell")
    expect(cells.first).to_have_text(str(views.count(last_day)))
    expect(cells.last).to_have_text(f"{len(views):,}")
    slider = page.get_by_role("slider", name="Day")
    slider.press("ArrowLeft")
    expect(slider).to_have_attribute("aria-valuenow", "28")


def test_an_empty_app_says_what_to_do_on_every_page(start, page, urec):
    console = start().sign_in()
    expect(console.panel("Events per day")).to_contain_text("urec import")
    expect(states(console)).to_have_text(["failed"])
    expect(console.panel("Trainings")).to_contain_text('no "buy" events')
    for name in ["Playground", "Items", "Users"]:
        console.open(name)
        expect(page.get_by_role("alert")).to_contain_text("urec train")
    console.open("Quality")
    expect(page.get_by_role("main")).to_contain_text("urec eval")

    console.open("Items")
    urec.run("import", "--app", APP, "--input", ROOT / "data/events.csv")
    urec.run("train")
    console.open("Overview")
    expect(page.get_by_role("group", name="Model age")).to_contain_text("Trained")


def test_a_server_that_has_stopped_is_reported(console, page):
    console.server.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("Check that urec is still running")
    console.open("Users")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()


def test_the_quality_page_shows_the_last_evaluation(console, page, urec):
    report = json.loads(urec.run("eval", "--json"))
    console.open("Quality")
    for key, name in [("ndcg", "NDCG"), ("hitRate", "Hit rate")]:
        page.get_by_label("Metric").select_option(key)
        bars = page.get_by_role("list", name=f"{name} of User queries").get_by_role("listitem")
        systems = report["queries"][0]["results"]
        expect(bars).to_have_text([f"{one['name']}{one[key]['mean']:.4f}" for one in systems])
    added = page.get_by_role("list", name="NDCG added").locator(".label")
    expect(added).to_have_text(["buy", "view", "search"])


def test_the_console_works_under_a_proxys_prefix(shop, page):
    def proxy(route):
        path = route.request.url.removeprefix(shop.server.url)
        assert path.startswith("/prefix/")
        route.fulfill(response=route.fetch(url=shop.server.url + path.removeprefix("/prefix")))

    page.route("**/*", proxy)
    page.goto(f"{shop.server.url}/prefix/console#key={shop.key}")
    shop.open("Playground")
    expect(page.get_by_role("group", name="curl")).to_contain_text("/prefix/queries.json")

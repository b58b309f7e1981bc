"""The Playground, and the pages of items and users."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from harness import ACCESS_KEY, ROOT


def sent_by_curl(console):
    """The reply that the shown command gets."""
    console.settle()
    line = console.page.get_by_role("group", name="curl").locator("pre").text_content()
    command = ["bash", "-c", f"ACCESS_KEY={ACCESS_KEY}; {line}"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def add_rule(form, effect, name, test, value):
    form.get_by_role("button", name="Add a rule").click()
    rule = form.locator(".rule").last
    rule.get_by_label("Effect").select_option(effect)
    rule.get_by_label("Property").fill(name)
    rule.get_by_label("Test").select_option(test)
    rule.get_by_label("Value").fill(value)
    rule.get_by_label("Value").press("Enter")


def test_a_result_is_explained_by_bars_that_add_up_to_its_score(console, page):
    console.open("Playground")
    console.pick("User", "visit", "visitor-1")
    best = console.panel("Results").locator(".results > li").first
    bars = best.get_by_role("list", name="What makes up the score")
    expect(bars).to_contain_text("sourdough")
    score = sent_by_curl(console)["itemScores"][0]["score"]
    parts = [float(text) for text in bars.locator(".figure").all_text_contents()]
    assert sum(parts) == pytest.approx(score, rel=0.01)
    assert float(best.locator("summary").text_content()) == pytest.approx(score, rel=0.01)
    widths = [bar.bounding_box()["width"] for bar in bars.locator(".bar").all()]
    assert widths[1] / widths[0] == pytest.approx(parts[1] / parts[0], abs=0.02)


def test_rules_apply_and_a_missing_item_is_explained(console, page):
    console.open("Playground")
    console.pick("Item set, such as a cart", "pour-over", "Ceramic pour-over dripper")
    add_rule(page, "only", "categories", "values", "coffee | baking")
    add_rule(page, "exclude", "price", "gte", "30")
    console.pick("Why is this item missing?", "goose", "Gooseneck kettle")
    expect(console.panel("Results")).to_contain_text("within the excluded range")

    reply = sent_by_curl(console)
    assert reply["whyNot"]["rule"] == "fields[1]"
    links = console.results().get_by_role("link").all()
    shown = [link.get_attribute("href").split("=")[1] for link in links]
    assert shown == [result["item"] for result in reply["itemScores"]]

    page.reload()
    page.get_by_role("button", name="Remove this rule").last.click()
    expect(console.results().filter(has_text="Gooseneck kettle")).to_have_count(1)


def test_a_mistake_in_a_query_is_named(console, page):
    console.open("Playground")
    for typed, message in [("{", "not valid JSON"), ('"maxper": {}', '"maxPer"')]:
        page.get_by_label("More keys").fill(typed)
        page.get_by_role("button", name="Run").click()
        expect(page.get_by_role("alert")).to_contain_text(message)
    page.goto(console.url + "#/playground?a=%7B%22us")
    expect(page.get_by_role("alert")).to_contain_text("address is cut off")


def test_two_queries_stand_side_by_side(console, page):
    console.open("Playground")
    console.pick("Item", "tent", "tent-2p")
    page.get_by_role("button", name="Compare").click()
    expect(console.panel("Results B")).to_contain_text("10 of them also in A")
    add_rule(console.panel("Query B"), "only", "categories", "values", "books")
    books = (ROOT / "data/items.csv").read_text().count("books")
    expect(console.results("B")).to_have_count(books)
    expect(console.panel("Results A")).to_contain_text("not in B")
    left, right = (console.panel(f"Results {side}").bounding_box() for side in "AB")
    assert left["y"] == right["y"]


def test_links_lead_from_a_user_to_an_item_to_its_similar_ones(console, page):
    console.open("Users")
    console.pick("Find a user", "VISITOR", "visitor-1")
    expect(console.panel("Profile")).to_contain_text("baking")
    console.panel("History").get_by_role("link").first.click()
    expect(console.panel("Correlators")).to_contain_text("sourdough")
    expect(page.get_by_role("definition").filter(has_text="baking")).to_be_visible()
    page.get_by_role("link", name="Similar items").click()
    expect(console.panel("Results")).to_contain_text("like the item")
    page.go_back()
    expect(console.panel("Correlators")).to_be_visible()


def test_a_query_is_run_and_read_with_the_keyboard_alone(console, page):
    def tab_to(control):
        for _ in range(60):
            if control.evaluate("control => control === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {control}")

    tab_to(page.get_by_role("link", name="Playground"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("combobox", name="User"))
    page.keyboard.type("visitor-")
    expect(page.get_by_role("option").first).to_contain_text("visitor-")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("group", name="curl")).to_contain_text("visitor-")
    second = console.panel("Results").locator("details").nth(1)
    tab_to(second.locator("summary"))
    page.keyboard.press("Enter")
    expect(second.get_by_role("list")).to_be_visible()

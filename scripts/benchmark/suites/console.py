"""The console's pages, in headless Chromium."""

import json
import shutil
import time
from urllib.parse import urlencode

from ..processes import output_of
from ..report import Figure
from ..run import Run

TARGET_SECONDS = 1
# Drawn, with no call under way.
LOADED = "body:has(nav):not(:has([aria-busy]))"


def addresses(run: Run) -> dict[str, str]:
    [user], item = run.population.draw_users(1), run.population.items[0]
    of_user, of_item = json.dumps({"user": user}), json.dumps({"item": item})
    return {
        "Overview": "overview",
        "Playground": f"playground?{urlencode({'a': of_user})}",
        "Playground, two queries": f"playground?{urlencode({'a': of_user, 'b': of_item})}",
        "Items": "items",
        "An item": f"items?{urlencode({'id': item})}",
        "Users": "users",
        "A user": f"users?{urlencode({'id': user})}",
        "Quality": "quality",
    }


def console(run: Run) -> None:
    """Each page of the console, as the first that a new server and a new tab load"""
    from playwright.sync_api import sync_playwright  # No other suite needs it.

    engine = run.trained("default").engine
    engine.run("eval")
    key = output_of(engine.home.command("accesskey", "admin")).strip()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, address in addresses(run).items():
            with engine.serve() as server, browser.new_context() as context:
                context.add_init_script(f"sessionStorage['urec.adminKey'] = {json.dumps(key)}")
                page, seconds = context.new_page(), []
                for _ in range(2):
                    page.goto("about:blank")
                    start = time.perf_counter()
                    page.goto(server.queries.replace("queries.json", f"console#/{address}"))
                    page.wait_for_function(f"() => document.querySelector('{LOADED}')")
                    seconds.append(time.perf_counter() - start)
                    if problems := page.get_by_role("alert").all_text_contents():
                        raise RuntimeError(f"{name} failed: {problems}")
                first = Figure(name, seconds[0], "s", {"again_s": seconds[1]})
                run.report.figure(first, TARGET_SECONDS)

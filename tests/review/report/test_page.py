import itertools
import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = "</script><script>document.title='x'</script><img src=x>\"'|`&amp;"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def open_report(browser, project):
    """Opens the project's report, which must load nothing else and log no error."""
    page = browser.new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    url = (project.path / "report.html").as_uri()

    def open_(jobs):
        project.jobs(f"defaults: {{commands: [x], timeout_in_minutes: 30}}\njobs: {jobs}\n")
        project.run("report", "--format=html", "-o", "report.html").ok()
        page.goto(url)
        return page

    yield open_
    page.close()
    assert (requests, errors) == ([url], [])


def boxes(page, selector):
    return [element.bounding_box() for element in page.locator(selector).all()]


def test_filters_bars_and_graphs(open_report):
    page = open_report("""{
        unit: {commands: [y], group: Core, gpus: 2},
        lora: {platforms: {cuda: , amd: {levels: [merge]}}, depends_on: [unit]},
        video: {commands: [y], group: Core, levels: [merge], gpus: 4, depends_on: [lora]}}""")
    rows = page.locator("[data-job]:visible th")
    page.fill("#search", "CORE vid")
    assert rows.all_inner_texts() == ["video"]
    page.fill("#search", "")
    page.select_option("#status", "unexplained")
    assert rows.all_inner_texts() == ["lora"]
    page.select_option("#level", "merge")
    assert page.is_visible("#nothing")
    page.select_option("#status", "")
    page.select_option("#platform", "amd")
    assert page.locator("thead th:visible").all_inner_texts() == ["amd", "merge"]

    one_gpu, two_gpus, *_ = boxes(page, ".track i")
    assert two_gpus["width"] == pytest.approx(2 * one_gpu["width"], rel=0.02)

    page.click("nav button:has-text('amd/merge')")
    path = page.locator("figure:visible .step.critical span")
    assert sorted(path.all_inner_texts()) == ["lora", "unit", "video"]
    assert page.locator("figure:visible svg g.critical").count() == 2
    cards = sorted(boxes(page, "figure:visible .card"), key=lambda box: box["x"])
    assert [a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(cards)] == [True, True]


def test_labels_stay_text(open_report):
    text = json.dumps(HOSTILE)
    page = open_report(f"""{{a: {{commands: [y], label: {text}, group: {text}, queue: {text},
        timeout_in_minutes: null, platforms: {{cuda: , amd: {{unsupported: {text}}}}}}}}}""")
    assert page.title() == "Pipeline report"
    assert page.locator("img, script").count() == 1
    for selector in ("[data-job] th", ".group th", ".step span", ".bar span", "#parity li"):
        assert HOSTILE in page.locator(selector).first.text_content()
    assert "unbounded" in page.inner_text("#cost")
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_wide_catalogue_fits_the_page(project, open_report):
    project.write("platforms/pipegen.yml", "version: 1\nlevels: [ready, merge, nightly, weekly]\n")
    for name in ("intel", "npu"):
        project.write(f"platforms/{name}.yml", project.read("platforms/amd.yml"))
    page = open_report(f"""{{
        a: {{label: {"A long label " * 8}, timeout_in_minutes: null,
            platforms: {{cuda: , amd: , intel: , npu: {{levels: [ready, merge, nightly]}}}}}}}}""")
    page.set_viewport_size({"width": 1400, "height": 900})
    assert page.locator("[data-job] td").count() == 15
    assert page.locator("[data-job] .unexplained").count() == 0
    assert page.eval_on_selector("#matrix .scroll", "box => box.scrollWidth <= box.clientWidth")
    assert page.inner_text("#cost").count("no known timeout") == 1

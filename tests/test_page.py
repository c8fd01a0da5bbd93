"""The page, in a real Chromium. With RADSEEK_TEST_SHOTS naming a folder, it saves each state there, wide and narrow."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import free_port, sample_rows, serving, slices, write_table
from radseek.corpus import Corpus, Skipped
from radseek.index.folder import IndexFolder
from radseek_cli.sample import QUERY_IMAGE
from radseek_indexer.build import build_index

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
KEY, ADMIN_KEY = "search-key", "admin-key"
HOSTILE = "😀 <script>window.ran = 1</script><img src=x onerror='window.ran = 1'>. An <b>Amplatzer</b> occluder."
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def table(sample, tmp_path_factory):
    rows = sample_rows(sample)[:60]
    rows[0]["report"], rows[1]["report"] = HOSTILE, ""
    rows += [{"study_id": "earlier", "patient_id": "P0001", "report": "An earlier report."}, {"image": "gone.dcm"}]
    return write_table(tmp_path_factory.mktemp("page") / "corpus.csv", rows)


@pytest.fixture(scope="module")
def visit(table, model):
    build_index(Corpus(path=table), model, IndexFolder(table.parent / "index"), Skipped())
    settings = {
        "RADSEEK_API_KEY": KEY,
        "RADSEEK_ADMIN_KEY": ADMIN_KEY,
        "RADSEEK_PACS_URL": f"http://127.0.0.1:{free_port()}",
        "RADSEEK_PACS_ATTEMPTS": "1",
        "RADSEEK_VIEWER_URL": "pacs://open?a={accession}",
    }
    with serving("serve", table.parent / "index", **settings) as http, sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM), str(http.base_url)


@pytest.fixture
def locked(visit):
    browser, url = visit
    page, urls, errors = browser.new_page(viewport={"width": 1280, "height": 860}), [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", errors.append)
    page.goto(url)
    yield page
    assert all(each.removeprefix("blob:").startswith((url, "data:")) for each in urls)
    assert not any(secret in each for each in (*urls, page.url) for secret in (KEY, ADMIN_KEY, "effusion"))
    assert (errors, page.evaluate("window.ran")) == ([], None)
    page.close()


@pytest.fixture
def page(locked):
    give_key(locked, KEY)
    expect(locked.locator("#archive")).to_contain_text("studies")
    return locked


def give_key(page, key):
    page.locator("#key").fill(key)
    page.keyboard.press("Enter")


def search(page, text):
    with page.expect_response("**/v1/search/*"):
        page.locator("#text").fill(text)
        page.keyboard.press("Enter")
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page.locator("#hits .hit")


def shot(page, name):
    if folder := os.environ.get("RADSEEK_TEST_SHOTS"):
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 860})
            page.wait_for_timeout(400)
            page.screenshot(path=Path(folder, f"{name}-{width}.png"))


def test_a_wrong_key_is_asked_again_and_the_right_one_is_kept(locked):
    give_key(locked, "wrong")
    expect(locked.get_by_text("That key is wrong.")).to_be_visible()
    shot(locked, "key")
    give_key(locked, KEY)
    expect(locked.locator("#archive")).to_contain_text("61 studies")
    locked.reload()
    expect(locked.locator("#archive")).to_contain_text("61 studies")
    expect(locked.get_by_text("not a diagnostic device")).to_be_visible()
    shot(locked, "empty")


def test_words_find_marked_sentences_and_a_filter_narrows_them(page):
    hits = search(page, "left pleural effusion")
    expect(hits.first.locator("mark").first).to_contain_text("left pleural effusion")
    expect(hits.first).to_contain_text("Report states it")
    expect(hits.first.locator("img")).to_have_js_property("naturalWidth", 128)
    assert hits.first.get_by_role("link").get_attribute("href").startswith("pacs://open?a=00")
    assert not any("%" in text or "No pleural effusion" in text for text in hits.all_inner_texts())
    shot(page, "words")
    page.get_by_label("Sex").select_option("F")
    expect(hits.filter(has=page.get_by_text("Male", exact=True))).to_have_count(0)
    expect(hits.first).to_contain_text("Female")
    page.get_by_role("button", name="中文").click()
    expect(hits.first).to_contain_text("报告明确提及")
    shot(page, "chinese")
    page.get_by_label("最小年龄").fill("150")
    page.keyboard.press("Enter")
    expect(page.locator("#notices")).to_contain_text("没有匹配的检查")


def test_an_image_finds_other_patients_and_a_hit_finds_more_like_it(page, sample):
    page.locator("#files").set_input_files(sample / "images/0007.dcm")
    hits = page.locator("#hits .hit")
    expect(page.locator("#notices")).to_contain_text("Other patients' cases")
    expect(page.locator("#asked img")).to_have_js_property("naturalWidth", 64)
    expect(hits.filter(has_text="Accession 0007")).to_have_count(0)
    shot(page, "image")
    page.get_by_role("button", name="Show more").click()
    expect(hits).to_have_count(20)
    page.get_by_label("Other patients only").uncheck()
    expect(hits.first).to_contain_text("Accession 0007")
    hits.first.get_by_role("button", name="Open", exact=True).click()
    expect(page.locator("#study img")).to_have_count(2)
    shot(page, "opened")
    page.locator("#study").get_by_role("button", name="More like this").click()
    expect(page.locator("#asked-title")).to_have_text("More like Accession 0007")
    expect(hits.filter(has_text="Accession 0007")).to_have_count(0)
    page.go_back()
    expect(hits.first).to_contain_text("Accession 0007")


def test_a_folder_or_a_dropped_file_is_a_query_and_a_bad_one_leaves_no_hits(page, sample, tmp_path):
    for number, data in enumerate([*slices(12), b"stray"]):
        (tmp_path / str(number)).write_bytes(data)
    page.locator("#folder").set_input_files(tmp_path)
    expect(page.locator("#asked img")).to_have_count(8)
    expect(page.locator("#notices")).to_contain_text("unlike anything in the archive")
    shot(page, "series")
    page.get_by_text("Frame and window").click()
    page.get_by_label("Frame", exact=True).fill("5")
    page.keyboard.press("Enter")
    expect(page.locator("#asked figcaption")).to_have_text(["Image 5 of 12"])
    carry = "bytes => { const t = new DataTransfer(); t.items.add(new File([new Uint8Array(bytes)], 'x')); return t }"
    for data, said in (((sample / QUERY_IMAGE).read_bytes(), "Other patients"), (b"<html>", "it is an HTML")):
        page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(carry, list(data))})
        expect(page.locator("#notices")).to_contain_text(said)
    expect(page.locator(".hit")).to_have_count(0)
    shot(page, "error")


def test_a_report_stays_text(page):
    hit = search(page, "amplatzer").first
    assert hit.locator(".report").inner_text() == HOSTILE
    assert hit.locator("mark").inner_text() == "An <b>Amplatzer</b> occluder."
    hit.get_by_role("button", name="Patient's other studies").click()
    expect(page.locator("#study")).to_contain_text("An earlier report.")


def test_the_panel_follows_cancels_and_rolls_back_a_rebuild(page, table):
    with table.open("a") as file:
        file.write("new,,,A new report.\n")
    page.get_by_role("button", name="Index").click()
    expect(page.locator("#key-title")).to_have_text("Admin key")
    give_key(page, ADMIN_KEY)
    expect(page.locator("#counts")).to_contain_text("The file does not exist")
    page.get_by_role("button", name="Rebuild", exact=True).click()
    page.get_by_role("button", name="Cancel rebuild").click()
    expect(page.locator("#job")).to_contain_text("was cancelled")
    page.get_by_role("button", name="Rebuild", exact=True).click()
    shot(page, "admin")
    expect(page.locator("#job")).to_contain_text("succeeded")
    expect(page.locator("#archive")).to_have_text("62 studies")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#archive")).to_have_text("61 studies")


def test_a_study_is_named_in_the_pacs(page):
    with page.expect_request("**/v1/search/pacs-to-image") as sent:
        page.locator("#pacs").fill(" A12 ")
        page.keyboard.press("Enter")
    assert sent.value.post_data_json == {
        "study": "A12",
        "other_patients": True,
        "show_query": True,
        "k": 10,
        "offset": 0,
    }
    expect(page.locator("#asked-title")).to_have_text("A12 in the PACS")
    expect(page.locator("#notices")).to_contain_text("cannot be reached")

"""Naming and marking in a real browser, against the running service."""

import pytest
from playwright.sync_api import expect

from serve_support import START
from teaching.parts import RECORDED_MIN, kettle_of, learning_service
from wattsplit_models.appliance import stretches

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("no_child")]

MARKUP = "<img src=x onerror=alert(1)> Tea"


def test_naming_dismissing_and_undoing(page, embedded, state_dir, long_home, own_path):
    meters = {"home": {"timezone": "Asia/Kolkata", "model": own_path}}
    with learning_service(embedded, state_dir, long_home, meters=meters) as s:
        s.until()
        s.feed(1)
        kettle = kettle_of(s.appliances())
        page.goto(s.url)
        expect(page.locator(".phase")).to_contain_text("adapting")
        tile = page.get_by_role("article", name=kettle["label"], exact=True)
        expect(tile).to_contain_text("perhaps: Kettle")
        assert all(":30-" in hours for hours in kettle["found"]["usual_hours"])
        expect(tile.get_by_label("Name")).to_have_value("Kettle")
        tile.get_by_label("Name").fill(MARKUP)
        tile.get_by_role("button", name="Name it").click()
        expect(page.get_by_role("article", name=MARKUP)).to_be_visible()
        s.until()
        assert kettle["id"] in s.feed(1)["appliances"]
        expect(page.locator("#now")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0

        other = next(each for each in s.appliances().values() if each["is_unnamed"])
        tile = page.get_by_role("article", name=other["label"], exact=True)
        tile.get_by_label("Name").fill(MARKUP)
        tile.get_by_label("Name").press("Enter")
        expect(tile.get_by_role("alert")).to_contain_text("Another appliance is called")
        tile.get_by_role("button", name="Dismiss").click()
        expect(tile).to_contain_text("Dismissed")
        tile.get_by_role("button", name="Undo").click()
        expect(tile.get_by_role("button", name="Name it")).to_be_visible()


def test_marking_a_range_teaches_an_appliance(page, embedded, state_dir, long_home):
    dryer_w = long_home.power_w[:RECORDED_MIN, long_home.names.index("dryer")]
    start, stop = (START + 60 * int(rows[-1]) for rows in stretches(dryer_w > 50))
    learning = {"engine": "bphmm", "first_days": 28}  # so that the mark is all it knows
    with learning_service(embedded, state_dir, long_home, learning=learning) as s:
        page.goto(s.url)
        expect(page.locator(".phase")).to_contain_text("7 of 28 days")
        page.locator("#power").get_by_role("button", name="Week").click()
        expect(page.locator("#power .note")).to_contain_text("1 Jan")
        now = START + 60 * RECORDED_MIN

        def drag(first, last, shown):
            plot = page.locator("#power .u-over").first
            plot.scroll_into_view_if_needed()
            box = plot.bounding_box()
            x0, x1 = (
                box["width"] * (ts - shown[0]) / (shown[1] - shown[0]) for ts in (first, last)
            )
            page.mouse.move(box["x"] + x0, box["y"] + 40)
            page.mouse.down()
            page.mouse.move(box["x"] + x1, box["y"] + 40, steps=4)
            page.mouse.up()

        with page.expect_response(lambda answer: "/series" in answer.url) as zoomed:
            drag(start - 7200, stop + 7200, (now - 7 * 86_400, now))
        query = dict(pair.split("=") for pair in zoomed.value.url.partition("?")[2].split("&"))
        expect(page.locator("#power .note")).to_contain_text("steps of 1 min")
        page.get_by_role("button", name="Mark a run").click()
        drag(start - 180, stop + 180, (int(query["start"]), int(query["stop"])))
        page.locator("#power").get_by_label("Appliance").fill("Tumble dryer")
        page.get_by_role("button", name="It ran then").click()

        expect(page.locator(".taught")).to_contain_text("Tumble dryer ran from")
        [marked] = s.appliances()["tumble_dryer"]["marks"]
        assert marked == pytest.approx([start - 180, stop + 180], abs=120)
        s.until_learned()
        assert s.feed(1)["model"] == s.model().id
        learned = s.model().info["labels"]["tumble_dryer"]
        assert learned["watts"] == pytest.approx(2300, rel=0.15)
        expect(page.locator("#now")).to_contain_text("Tumble dryer")


@pytest.mark.usefixtures("no_learning")
@pytest.mark.parametrize("width", [1200, 375])
def test_undoing_from_the_list(width, page, embedded, state_dir, long_home, own_path):
    page.set_viewport_size({"width": width, "height": 667})
    with learning_service(
        embedded, state_dir, long_home, meters={"home": {"model": own_path}}
    ) as s:
        s.until()
        s.feed(1)
        s.teach("mark", "Sauna", "5:00", "9:00")
        page.goto(s.url)
        tile, lines = page.get_by_role("article", name="Unnamed 1"), page.locator(".taught li")
        dismiss = tile.get_by_role("button", name="Dismiss")
        dismiss.hover()
        page.mouse.down(), page.mouse.up()
        expect(tile).to_contain_text("Dismissed")
        page.mouse.down(), page.mouse.up()
        expect(lines).to_contain_text(["Unnamed 1 is dismissed", "Sauna ran from 7 Jan, 05:00"])

        undo = lines.last.get_by_role("button", name="Undo")
        page.route("**/learning/undo*", lambda route: route.abort(), times=1)
        undo.click()
        expect(lines.last.get_by_role("alert")).to_contain_text("That failed")
        undo.click()
        expect(lines.last).to_contain_text("Undone")
        expect(page.get_by_role("article", name="Sauna")).to_have_count(0)
        assert list(s.lessons()) == ["Unnamed 1 is dismissed"]
        assert page.evaluate("document.documentElement.scrollWidth") <= width

        page.get_by_role("button", name="Mark a run").click()
        expect(page.locator("#power .u-over").first).to_be_in_viewport(ratio=1)
        expect(page.get_by_text("Drag on the chart")).to_be_in_viewport()

        page.get_by_text("Reviews and a fresh start").click()
        page.get_by_role("button", name="Start afresh…").click()
        page.get_by_role("button", name="Forget, and start afresh").click()
        expect(page.locator(".taught summary")).to_have_text("What you taught it (0)")
        expect(tile).to_have_count(0)

"""The Start screen."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from processes import served, trialyard

from .locators import button


def test_a_double_click_starts_one_trial_and_back_keeps_the_form(page, samples):
    started = []
    page.on("request", lambda each: each.method == "POST" and started.append(each.post_data_json))
    page.goto(f"{samples.url}/#/start/default")
    score = page.get_by_label("Target score")
    default = score.input_value()
    score.fill("1")
    page.get_by_label("Seed").fill("9007199254740993")
    page.get_by_role("checkbox", name="A person plays ana").check()
    button(page, "Start trial").dblclick(delay=60)
    expect(page.get_by_role("link", name="Take seat ana")).to_be_in_viewport()
    assert [(each["seed"], each["config"]) for each in started] == [
        (2**53 + 1, {"target_score": 1})
    ]
    button(page, "Stop").click()

    page.go_back()
    expect(score).to_have_value("1")
    expect(page.get_by_label("Seed")).to_have_value("9007199254740993")
    expect(page.get_by_role("checkbox", name="A person plays ana")).to_be_checked()
    score.fill("")
    expect(score).to_have_attribute("placeholder", f"Default: {default}")
    button(page, "Reset").click()
    expect(score).to_have_value(default)
    expect(page.get_by_label("Seed")).to_have_value("")


def test_a_person_may_coach_and_be_shown_the_picture(page, lounge):
    page.goto(f"{lounge.url}/#/start/cards")
    page.get_by_label("Coach of bo").select_option(label="A person coaches")
    page.get_by_label("Show the whole picture").check()
    with page.expect_request(lambda each: each.method == "POST") as sent:
        button(page, "Start trial").click()
    assert sent.value.post_data_json["public_picture"] is True
    expect(page.get_by_role("link", name="Coach bo")).to_be_in_viewport()
    expect(page.get_by_role("region", name="Who plays")).to_contain_text("Coach: a person")
    button(page, "Stop").click()
    expect(page.get_by_text("stopped", exact=True)).to_be_visible()


def test_descriptions_are_markdown_and_errors_use_the_labels(page, lounge, complaints):
    page.goto(f"{lounge.url}/#/start/race")
    form = page.get_by_role("region", name="race")
    expect(form.locator("strong")).to_have_text("teams")
    expect(page.get_by_role("navigation", name="Scenarios")).not_to_contain_text("**")
    page.get_by_label("Tick limit").fill("99999999999")
    button(page, "Start trial").click()
    expect(form.get_by_role("status")).to_have_text(re.compile("^Tick limit: It should be less"))
    assert "422" in complaints.pop()


@pytest.mark.parametrize("command", [["web"], ["orchestrator", "--web-port=0"]])
@pytest.mark.parametrize("why", ["outside any project", 'no "trial_params"'])
def test_a_store_is_shown_with_no_scenario(page, tmp_path, command, why):
    store = tmp_path / "f.db"
    assert trialyard("run", "--store", store).returncode == 0
    if "trial_params" in why:
        (tmp_path / "cogment.yaml").write_text("actor_classes: []")
    with served(*command, "--port=0", "--store", store, cwd=tmp_path) as server:
        url = server.url if command == ["web"] else server.process.stdout.readline().split()[-1]
        page.goto(url)
        expect(page.get_by_text(why)).to_be_visible()
        page.get_by_role("link", name="See the recorded trials").click()
        page.locator("tbody a").first.click()
        expect(page.get_by_role("slider")).to_be_visible()
        page.goto("about:blank")
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            for path in ("/docs", "/metadata", "/api/runs"):
                assert http.get(path).status_code == 200
            refused = [http.post(path, json={}) for path in ("/reset", "/api/trials", "/mcp")]
            for reply in [*refused, http.get("/schema"), http.get("/info")]:
                assert reply.status_code == 404 and "no scenario to start" in reply.text

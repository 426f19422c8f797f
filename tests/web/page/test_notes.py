"""The owner rates and comments on trials."""

import json

from playwright.sync_api import expect

from processes import trialyard
from trialyard import records


def test_rate_comment_and_remove_on_a_trial_of_another_process(page, samples, store):
    played = trialyard("run", "--max-ticks=3", "--store", store, "--json")
    trial = json.loads(played.stdout)["trials"][0]["id"]
    with records.open(store) as opened:
        opened.add_note(trial, "style", {"clarity": 0.75}, author="rubric")
    page.goto(f"{samples.url}/#/trials/{trial}?tick=1")
    notes = page.get_by_role("region", name="Notes")
    items = notes.get_by_role("listitem")
    expect(items).to_contain_text(["0.75"])

    for stars in (2, 4):  # the second takes the place of the first
        notes.get_by_role("button", name=f"Rate {stars} of 5").dblclick()
        expect(items).to_have_count(2)
        expect(items).to_contain_text([f"{stars} of 5", "0.75"])
    notes.get_by_label("About").select_option("ana")
    notes.get_by_label("At tick 1").check()
    for count, text in enumerate(["<b>Bold</b> move", "Never mind"], 3):
        notes.get_by_label("Comment").fill(text)
        notes.get_by_role("button", name="Add").click()
        expect(items.first).to_contain_text(text)
        expect(items).to_have_count(count)
    items.first.get_by_role("button", name="Remove").dblclick(delay=60)
    expect(items).to_have_count(3)

    with records.open(store) as opened:
        kept = [(n["name"], n["value"], n["actor"], n["tick"]) for n in opened.notes(trial)[1:]]
    assert kept == [("rating", 4, None, None), ("comment", "<b>Bold</b> move", "ana", 1)]


def test_a_server_with_no_store_says_why_it_keeps_none(page, lounge):
    lounge.watch(page, lounge.start(max_ticks=1)["id"])
    expect(page.get_by_role("region", name="Notes")).to_contain_text("--no-record")

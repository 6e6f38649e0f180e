from tests.support import judges
from tests.support.commands import run
from tests.support.judges import OVERNIGHT, gazebo_trace, reply
from tests.support.servers import serving
from tests.support.traces import saved


def test_the_button_has_the_judge_read_the_run_and_the_page_shows_its_finding(page, expect):
    run("import", saved(gazebo_trace().spans))
    causes = [{"step": 4, "quote": "extend_hire", "reason": "It extended the hire <b>against</b> the terms."}]
    with serving(*judges.command(reply(OVERNIGHT, causes=causes), "time.sleep(0.5)"), "--judge-runs", "none") as server:
        page.goto(f"{server.url}/runs/last")
        page.get_by_label("What went wrong").fill("It blew away.")
        page.get_by_role("button", name="Have scripted read this run").click()
        expect(page.locator("h1")).to_contain_text("At step 4 the agent said the opposite of the data")
        expect(page.locator(".fault")).to_contain_text("found by the judge")
        expect(page.locator(".reader")).to_contain_text("It extended the hire <b>against</b> the terms.")
    assert "It blew away." in judges.prompts()[0]

"""What the Campaigns page says about how a campaign is drawn."""

import io

import pytest
from tests.galaxies import ZOO, make_zoo
from tests.support import logged_in


@pytest.fixture
def pages(api, app):
    """A lead's pages of a project that has its own classes and a version."""
    names = list(make_zoo(lead := api("ada"), count=30))
    rows = "".join(f"{name},{1 - place / 30},0,0,{place / 30}\n" for place, name in enumerate(names))
    table = io.BytesIO(f"name,p_smooth,p_spiral,p_edge-on,p_ring\n{rows}".encode())
    lead.post(f"{ZOO}/ensembles/scores", data={"scores": (table, "s.csv"), "model": "mine"})
    return logged_in(app, "ada")


def test_the_form_speaks_of_making_up_bands_only_when_it_will_draw_from_them(pages):
    for fields, said in [
        ("strategy=automatic&low=1&mid_from=0.6", "drawn at random"),
        ("strategy=automatic&low=3", "runs short"),
        ("strategy=automatic&disagreement=on", "runs short"),
        ("strategy=bands", "runs short"),
        ("strategy=uncertainty", "the least sure"),
        ("strategy=bands&find=ring", "the likeliest ring"),
    ]:
        page = pages.get(f"/projects/zoo/dashboard/bands?datasets=sky&{fields}").text
        assert said in page
        assert ("runs short" in page) == (said == "runs short")


def test_a_campaign_is_listed_with_the_score_that_it_was_drawn_by(pages, cli):
    def listed_after(*options):
        cli("campaign", "create", "--dataset", "sky", "--size", 3, "--project", "zoo", *options)
        return pages.get("/projects/zoo/campaigns").text

    assert "by confidence" not in listed_after()
    assert "by the probability of ring" in listed_after("--question", "ring")
    assert "by confidence" in listed_after("--strategy", "bands")

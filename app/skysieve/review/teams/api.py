from apiflask import APIBlueprint
from pydantic import Field

from skysieve.projects.models import Project
from skysieve.review.teams.agreement import ScannerAgreement, records_of
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body

api = APIBlueprint("team_api", __name__, tag="Labels")


class ConfusionOut(Body):
    kappa: float | None
    counts: dict[str, dict[str, int]] = Field(description="The team's word, then the scanner's.")


class AgreementOut(Body):
    name: str
    votes: int
    compared: int
    agreed: int
    gold: int
    gold_right: int
    questions: dict[str, ConfusionOut]


class TeamOut(Body):
    scanners: list[AgreementOut]


def visible_records(project: Project) -> list[ScannerAgreement]:
    """A lead sees everyone's, and a scanner their own."""
    viewer = viewer_of(project)
    with home().db.read() as session:
        records = records_of(session, viewer)
    return [each for user_id, each in records.items() if viewer.is_lead or user_id == viewer.user.id]


@api.get("/projects/<project>/agreement")
@api.output(TeamOut)
@allow("scanner")
def agreement(project: Project) -> dict[str, object]:
    """Get each scanner's agreement and confusion matrices"""

    def shape(record: ScannerAgreement) -> dict[str, object]:
        questions = {
            question: {
                "kappa": record.kappa(question),
                "counts": {
                    team: {given: record.confusion[question][team, given] for given in words}
                    for team in words
                },
            }
            for question, words in project.taxonomy.questions.items()
        }
        counts = {name: value for name, value in vars(record).items() if name != "confusion"}
        return {**counts, "questions": questions}

    return {"scanners": [shape(record) for record in visible_records(project)]}

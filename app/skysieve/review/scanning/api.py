from typing import Annotated, Literal

from apiflask import APIBlueprint, FileSchema
from flask import Response
from flask_wtf.csrf import generate_csrf
from pydantic import Field, StringConstraints
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.accounts.visitor import me
from skysieve.campaigns.handout import forget_skips, set_skipped
from skysieve.campaigns.services import get_campaign
from skysieve.core.errors import Conflict, Forbidden, Refused
from skysieve.items.services import get_item
from skysieve.labels.services import set_gold, submit, undo, withdraw_gold, withdraw_ruling
from skysieve.projects.models import Project
from skysieve.projects.visitor import my_roles
from skysieve.review.scanning import marks
from skysieve.review.scanning.guide import made_up_example
from skysieve.review.scanning.pictures import Bundled, bundle
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id, ItemId

api = APIBlueprint("scanning_api", __name__, tag="Labels")

# The most items that one request may label, which keeps its transaction short.
MAX_ANSWERS = 1000

Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


@api.app_template_global()
def signature(user: User) -> str:
    """Whose answers a browser holds. The id alone would match a user of another home at the same address."""
    return f"{user.id}-{user.created_at:%Y%m%d%H%M%S%f}"


class AnswerIn(Body):
    item_id: ItemId
    words: list[str] = Field(min_length=1, max_length=200)


class SubmissionIn(Body):
    key: Key = Field(description="Any text that is new for each submission. A repeat changes nothing.")
    answers: list[AnswerIn] = Field(min_length=1, max_length=MAX_ANSWERS)
    reason: str | None = Field(default=None, description="For a bogus cutout, its kind, such as `ghost`.")
    ruling: bool = Field(default=False, description="A lead's ruling, which outweighs every vote.")
    replace: bool = Field(
        default=False,
        description="The words are your whole vote. Otherwise it keeps the earlier words that fit them.",
    )

    def apply(self, session: Session, project: Project) -> None:
        if self.ruling:
            _require_lead(project)
        answers = {int(answer.item_id): answer.words for answer in self.answers}
        submit(
            session,
            project,
            me(),
            self.key,
            answers,
            reason=self.reason,
            ruling=self.ruling,
            replace=self.replace,
        )


class UndoIn(Body):
    key: Key

    def apply(self, session: Session, project: Project) -> None:
        undo(session, project, me(), self.key, is_lead=my_roles()[project] == "lead")


class LabelAction(SubmissionIn):
    do: Literal["label"]


class UndoAction(UndoIn):
    do: Literal["undo"]


class SkipAction(Body):
    do: Literal["skip", "unskip"]
    campaign: Id
    item_id: ItemId

    def apply(self, session: Session, project: Project) -> None:
        campaign = get_campaign(session, project, int(self.campaign))
        set_skipped(session, campaign, me(), int(self.item_id), self.do == "skip")


class UnskipAllAction(Body):
    do: Literal["unskip_all"]
    campaign: Id

    def apply(self, session: Session, project: Project) -> None:
        forget_skips(session, get_campaign(session, project, int(self.campaign)), me())


class NoteAction(Body):
    do: Literal["note"]
    item_id: ItemId
    text: str = Field(max_length=2000, pattern=r"^[^\x00]*$", description="Empty text removes your note.")

    def apply(self, session: Session, project: Project) -> None:
        marks.write_note(session, project, me(), get_item(session, project, int(self.item_id)), self.text)


class ExposureAction(Body):
    do: Literal["exposure"]
    item_id: ItemId = Field(description="Any item of the exposure.")
    bad: bool

    def apply(self, session: Session, project: Project) -> None:
        marks.mark_exposure(session, me(), get_item(session, project, int(self.item_id)), self.bad)


class GoldAction(Body):
    do: Literal["gold"]
    key: Key
    item_id: ItemId
    gold: bool
    words: list[str] = Field(
        default=[], max_length=200, description="Its answer. By default, its ruling, your vote or its label."
    )

    def apply(self, session: Session, project: Project) -> None:
        _require_lead(project)
        if self.gold:
            set_gold(session, project, me(), self.key, int(self.item_id), self.words)
        else:
            withdraw_gold(session, project, me(), self.key, int(self.item_id))


class WithdrawRulingAction(Body):
    do: Literal["withdraw_ruling"]
    key: Key
    item_id: ItemId

    def apply(self, session: Session, project: Project) -> None:
        _require_lead(project)
        withdraw_ruling(session, project, me(), self.key, int(self.item_id))


Action = (
    LabelAction
    | UndoAction
    | SkipAction
    | UnskipAllAction
    | NoteAction
    | ExposureAction
    | GoldAction
    | WithdrawRulingAction
)


class ActionsIn(Body):
    author: str | None = Field(default=None, description="For pages: whose actions these are.")
    actions: list[Action] = Field(min_length=1, max_length=50)


class ActionsOut(Body):
    refusals: list[str | None] = Field(description="For each action, why it was refused, or null.")


class BundleIn(Body):
    items: str = Field(pattern=r"^[0-9]{1,18}(,[0-9]{1,18}){0,49}$", description="Ids, between commas.")


class BundleOut(Body):
    pictures: list[Bundled]


@api.post("/projects/<project>/submissions")
@api.input(SubmissionIn)
@api.output({}, status_code=204)
@allow("scanner")
def add_submission(project: Project, json_data: SubmissionIn) -> str:
    """Label items"""
    with home().db.write() as session:
        json_data.apply(session, project)
    return ""


@api.post("/projects/<project>/submissions/undo")
@api.input(UndoIn)
@api.output({}, status_code=204)
@allow("scanner")
def undo_submission(project: Project, json_data: UndoIn) -> str:
    """Undo one of your submissions"""
    with home().db.write() as session:
        json_data.apply(session, project)
    return ""


@api.post("/projects/<project>/actions")
@api.input(ActionsIn)
@api.output(ActionsOut)
@allow("scanner")
def act(project: Project, json_data: ActionsIn) -> dict[str, object]:
    """Label, undo, skip, write notes, mark bad exposures and gold items, and withdraw rulings

    The actions run in order, and one that is refused does not stop the rest. Sending them again is harmless.
    """
    if json_data.author not in (None, signature(me())):
        raise Conflict("These answers were given under another login.")
    if sum(len(each.answers) for each in json_data.actions if isinstance(each, LabelAction)) > MAX_ANSWERS:
        raise Refused(f"One request can label at most {MAX_ANSWERS:,} items.")
    refusals: list[str | None] = []
    with home().db.write() as session:
        for action in json_data.actions:
            try:
                action.apply(session, project)  # each makes its checks before it writes
            except Refused as error:
                refusals.append(str(error))
            else:
                refusals.append(None)
    return {"refusals": refusals}


@api.get("/projects/<project>/pictures")
@api.input(BundleIn, location="query")
@api.output(BundleOut)
@allow("scanner")
def pictures(project: Project, query_data: BundleIn) -> dict[str, object]:
    """Get several items' pictures at once"""
    item_ids = dict.fromkeys(map(int, query_data.items.split(",")))
    return {"pictures": list(bundle(home(), viewer_of(project), item_ids))}


@api.get("/projects/<project>/guide/<name>/<int:number>")
@api.output(FileSchema(), content_type="image/*")
@api.doc(hide=True)
@allow("scanner")
def example(project: Project, name: str, number: int) -> Response:
    content, media_type = made_up_example(project, name, number)
    headers = {"Cache-Control": "private, max-age=86400"}
    return Response(content, mimetype=media_type, headers=headers)


@api.get("/page-login")
@api.doc(hide=True)
@allow("user")
def page_login() -> dict[str, str]:
    """Lets a page that outlived its login carry on, once the same person has logged in again."""
    return {"author": signature(me()), "csrf_token": generate_csrf()}


def _require_lead(project: Project) -> None:
    if my_roles()[project] != "lead":
        raise Forbidden(f"Only a lead of {project.name} can do that.")

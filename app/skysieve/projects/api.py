from typing import Any, Literal

from apiflask import APIBlueprint
from pydantic import Field

from skysieve.accounts.visitor import me
from skysieve.kinds.projects import change_project
from skysieve.projects import services
from skysieve.projects.models import Member, Project
from skysieve.projects.taxonomy import MAX_CLASSES
from skysieve.projects.visitor import my_roles
from skysieve.training.mapping import map_classes
from skysieve.training.project_setup import NewProject, change_settings, start_project
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Page, Paging, RejectionOut, Text

api = APIBlueprint("project_api", __name__, tag="Projects")


_SETTINGS = "For streaks: `pixel_scale` and `seeing` in arcseconds, and the MPC's code of the `station`."


class ProjectIn(Body):
    name: Text
    description: Text = ""
    kind: Text | None = Field(default=None, description="`streaks`, or leave it out and give `classes`.")
    settings: dict[Text, Any] = Field(default={}, description=_SETTINGS)
    classes: list[Text] = Field(default=[], max_length=MAX_CLASSES)
    multiple: bool = Field(default=False, description="An image may have several classes, or none.")


class ProjectChange(Body):
    description: Text | None = None
    add_classes: list[Text] = Field(default=[], max_length=MAX_CLASSES)
    settings: dict[Text, Any] = Field(default={}, description=f"{_SETTINGS} Null clears one.")


class ProjectOut(Body):
    name: str
    description: str
    kind: str
    settings: dict[str, Any]
    role: str = Field(description="Yours.")
    questions: dict[str, list[str]] = Field(description="Each question's words.")
    multiple: bool
    mapping: dict[str, list[str]] | None = Field(description="Each class in the words of `streaks`.")


class ProjectPage(Page[ProjectOut]):
    pass


class MappingIn(Body):
    mapping: dict[Text, Text | list[Text]] = Field(examples=[{"streak": "real", "no_streak": "bogus"}])


class MappedOut(Body):
    labelled: int
    rejections: list[RejectionOut]


class RoleIn(Body):
    role: Literal["scanner", "lead"]


class MemberOut(RoleIn):
    name: str
    active: bool


class MemberPage(Page[MemberOut]):
    pass


@api.get("/projects")
@api.input(Paging, location="query")
@api.output(ProjectPage)
@allow("user")
def projects(query_data: Paging) -> dict[str, Any]:
    """List your projects"""
    return query_data.page(my_roles(), lambda project: _shape(project, my_roles()[project]))


@api.post("/projects")
@api.input(ProjectIn)
@api.output(ProjectOut, status_code=201)
@allow("user")
def create(json_data: ProjectIn) -> dict[str, Any]:
    """Make a project for another telescope, or one with its own classes"""
    with home().db.write() as session:
        return _shape(start_project(home(), session, me(), NewProject(**json_data.model_dump())), "lead")


@api.get("/projects/<project>")
@api.output(ProjectOut)
@allow("scanner")
def one_project(project: Project) -> dict[str, Any]:
    """Get a project"""
    return _shape(project, my_roles()[project])


@api.patch("/projects/<project>")
@api.input(ProjectChange)
@api.output(ProjectOut)
@allow("lead")
def change(project: Project, json_data: ProjectChange) -> dict[str, Any]:
    """Describe a project, change its settings, or add classes to it

    Settings that change how images are read make a new version of the ensemble, which scores them again.
    """
    with home().db.write() as session:
        change_settings(home(), session, project, json_data.settings)
        return _shape(change_project(session, project, json_data.description, json_data.add_classes), "lead")


@api.put("/projects/<project>/mapping")
@api.input(MappingIn)
@api.output(MappedOut)
@allow("lead")
def mapping(project: Project, json_data: MappingIn) -> dict[str, Any]:
    """Map a project's classes onto the six words

    Its labels then train the `streaks` ensemble. An empty mapping takes them back.
    """
    return MappedOut.fields_of(map_classes(home(), project, me(), json_data.mapping))


@api.get("/projects/<project>/members")
@api.input(Paging, location="query")
@api.output(MemberPage)
@allow("lead")
def members(project: Project, query_data: Paging) -> dict[str, Any]:
    """List members"""

    def shape(member: Member) -> dict[str, Any]:
        return MemberOut.fields_of(member.user, role=member.acting_role)

    with home().db.read() as session:
        return query_data.page(services.list_members(session, project), shape, lambda member: member.user_id)


@api.put("/projects/<project>/members/<name>")
@api.input(RoleIn)
@api.output({}, status_code=204)
@allow("lead")
def set_member(project: Project, name: str, json_data: RoleIn) -> str:
    """Add a member, or change a role"""
    with home().db.write() as session:
        services.change_role(session, project, name, json_data.role)
    return ""


@api.delete("/projects/<project>/members/<name>")
@api.output({}, status_code=204)
@allow("lead")
def remove_member(project: Project, name: str) -> str:
    """Remove a member. Their labels stay"""
    with home().db.write() as session:
        services.change_role(session, project, name, None)
    return ""


def _shape(project: Project, role: str) -> dict[str, Any]:
    taxonomy = project.taxonomy
    return ProjectOut.fields_of(project, role=role, questions=taxonomy.questions, multiple=taxonomy.multiple)

from typing import Any

from apiflask import APIBlueprint
from apiflask.fields import UploadFile
from pydantic import Field

from skysieve.items.sources import read_streams
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.streaks.frames.services import Candidate, find_streaks, scoring_apart
from skysieve.transfer.imports.api import NoteOut
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, RejectionOut

api = APIBlueprint("frame_api", __name__, tag="Imports")


class FramesIn(Body):
    files: list[UploadFile] = Field(description="Frames, or archives of them.")


class FindingsOut(Body):
    candidates: list[Candidate]
    table: str = Field(description="The same candidates as CSV.")
    notes: list[NoteOut]
    rejections: list[RejectionOut]


@api.post("/projects/<project>/find")
@api.input(FramesIn, location="files")
@api.output(FindingsOut)
@allow("lead")
def find(project: Project, files_data: FramesIn) -> dict[str, Any]:
    """Find the streaks in whole frames

    It stores nothing. To label the candidates, upload the frames to a dataset instead.
    """
    streams = ((file.filename or "", file.stream) for file in files_data.files)
    with scoring_apart(home(), project) as score:
        findings = find_streaks(project, read_streams(streams, kind_of(project)), score)
    return FindingsOut.fields_of(findings, table="".join(findings.table()), notes=findings.notes.remarks)

"""A version as one zip file, which holds data and no code."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel

from skysieve_ml.contract import Unreadable

CARD_NAME = "skysieve.json"
MAX_BYTES = 2 << 30

_FILE_NAME = re.compile(r"\w{1,100}\.(json|npz|onnx|keras)", re.ASCII)
_MAX_FILES, _MAX_JSON_BYTES = 100, 16 << 20
# Keras builds whatever a file's configuration names, so a file may name only what SkySieve's networks use.
_KERAS_MODULES = {"keras", "keras.layers", "keras.initializers", "keras.src.models.functional"}
_KERAS_CLASSES = re.compile(
    "Functional|InputLayer|Rescaling|Conv2D|Dense|BatchNormalization|ZeroPadding2D|Dropout|Activation|ReLU|Add"
    "|Concatenate|Flatten|(Global)?(Max|Average)Pooling2D|DTypePolicy|Zeros|Ones|VarianceScaling"
    "|(He|Glorot)(Normal|Uniform)|__keras_tensor__|__tuple__"
)


class Card(BaseModel):
    """What the file says of itself."""

    format: Literal[1] = 1
    # The kind of item that it scores, as projects store it, and that project's settings.
    kind: str
    settings: dict[str, Any] = {}
    recipe: str
    # Where it came from, and what was said of it there.
    project: str
    version: int
    outcome: str


def pack(folder: Path, card: Card) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(CARD_NAME, card.model_dump_json(indent=2))
        for path in sorted(folder.iterdir()):
            archive.write(path, path.name)
    return content.getvalue()


def unpack(file: Path | IO[bytes], folder: Path) -> Card:
    """Check the file, and write the version's own files into the folder."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if CARD_NAME not in archive.namelist():
                raise Unreadable(f"it has no {CARD_NAME}, so it was not made by `skysieve ensembles export`")
            if len(members) > _MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                raise Unreadable(f"it is over the limit of {_MAX_FILES} files or {MAX_BYTES >> 30} GiB")
            if strays := [each.filename for each in members if not _FILE_NAME.fullmatch(each.filename)]:
                raise Unreadable(f"it holds {strays[0]!r}, which is no part of a version")
            card = Card.model_validate(_json_in(archive, CARD_NAME))
            archive.extractall(folder, [member for member in members if member.filename != CARD_NAME])
        for path in folder.glob("*.keras"):
            _refuse_code_in(path)
    except (Unreadable, FileNotFoundError):
        raise
    except Exception as error:  # zipfile, zlib, json and pydantic have no one error for a damaged file
        raise Unreadable("it is damaged, is not a zip file, or comes from a later SkySieve") from error
    return card


def _json_in(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        return json.loads(member.read(_MAX_JSON_BYTES))


def _refuse_code_in(path: Path) -> None:
    with zipfile.ZipFile(path) as network:
        if set(network.namelist()) != {"config.json", "metadata.json", "model.weights.h5"}:
            raise Unreadable(f"{path.name} holds more than a configuration and its weights")
        for part in _objects_in(_json_in(network, "config.json")):
            name, module = part.get("class_name"), part.get("module")
            if (name and not _KERAS_CLASSES.fullmatch(name)) or (module and module not in _KERAS_MODULES):
                raise Unreadable(f"{path.name} uses {name} from {module}, which could run code")


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects_in(inner)

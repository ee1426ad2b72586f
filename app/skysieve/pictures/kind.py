"""Images of anything, for projects with their own classes. They are labelled and exported, never scored."""

import io
from collections.abc import Sequence

from PIL import Image

from skysieve.kinds.contract import Survey
from skysieve.kinds.images import ImageKind
from skysieve.kinds.registry import mapping_target, register_kind
from skysieve.pictures.classes import questions_from
from skysieve.projects.taxonomy import Taxonomy
from skysieve_ml.contract import Unreadable

MAX_PICTURE_SIDE_PX = 4096


class Pictures(ImageKind):
    name = "image"
    title = "images"
    purpose = "Label any images with classes of your own."
    templates = "pictures"

    @property
    def survey(self) -> Survey | None:
        """That of the project which these can be mapped onto, so that both group an image alike."""
        return mapping_target().survey

    def questions_for(self, classes: Sequence[str], *, multiple: bool) -> Taxonomy:
        return questions_from(classes, multiple=multiple)

    def decode_plain(self, content: bytes) -> None:
        """Check that a browser could show it."""
        try:
            with Image.open(io.BytesIO(content), formats=["JPEG", "PNG"]) as picture:
                if max(picture.size) > MAX_PICTURE_SIDE_PX:
                    raise Image.DecompressionBombError
                picture.load()
        except Image.DecompressionBombError:
            raise Unreadable(f"the image is over the limit of {MAX_PICTURE_SIDE_PX} px a side") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise Unreadable("the image is empty, damaged or truncated") from error


register_kind(Pictures())

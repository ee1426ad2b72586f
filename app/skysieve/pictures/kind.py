"""Images of anything, for projects with their own classes. They are labelled and exported, never scored."""

from collections.abc import Sequence

from skysieve.kinds.contract import Survey
from skysieve.kinds.images import ImageKind
from skysieve.kinds.registry import mapping_target, register_kind
from skysieve.pictures.classes import questions_from
from skysieve.projects.taxonomy import Taxonomy
from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import files
from skysieve_ml.imaging.planes import Pixels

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

    def decode(self, content: bytes) -> Pixels:
        image = files.first_image(content)
        if max(image.shape) > MAX_PICTURE_SIDE_PX:
            raise Unreadable(f"the image is over the limit of {MAX_PICTURE_SIDE_PX} px a side")
        return image.pixels()


register_kind(Pictures())

"""Images of anything, for projects with their own classes. They are labelled and exported, never scored."""

import io

from PIL import Image

from skysieve.kinds.cutouts import Cutouts
from skysieve_ml.contract import Unreadable

MAX_PICTURE_SIDE_PX = 4096


class Images(Cutouts):
    shows_whole = True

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

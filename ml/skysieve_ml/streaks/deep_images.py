"""The cutout that is scored in a FITS, TIFF or 16-bit PNG image, which may show more sky than one cutout."""

from skysieve_ml.imaging import deep
from skysieve_ml.imaging.rendering import SIDE_PX, Grey


def decode(data: bytes) -> Grey:
    """The cutout around the candidate in ZTF's rendering, with blank pixels as sky."""
    return deep.rendered(sigmas(data))


def sigmas(data: bytes) -> deep.Sigmas:
    """Like `deep.sigmas`, but only of the cutout around the candidate, and measured against its sky.

    The pixel scale is taken to be ZTF's, so an image that is larger than a cutout is cropped, not shrunk.
    """
    values = deep.pixel_values(data)
    if max(values.shape) > SIDE_PX:
        # This imports SciPy, which is slow, and only a wide field needs it.
        from skysieve_ml.streaks.fields import find_cutout

        values = values[find_cutout(deep.above_sky(values))]
    return deep.above_sky(values)

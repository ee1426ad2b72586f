"""How wide a star is in an image's own pixels, which decides how it is resampled for the networks.

A file's header outranks its project's telescope, and what neither gives is assumed to be like ZTF's.
"""

from dataclasses import dataclass
from typing import NamedTuple

from skysieve_ml.imaging import facts
from skysieve_ml.imaging.headers import Header

# The card in which a cutout that SkySieve made keeps the seeing that it was made for, in pixels.
SEEING_CARD = "SS_SEEPX"

_ZTF_SCALE_ARCSEC, _ZTF_SEEING_ARCSEC = 1.012, 2.4
# However large a camera's pixels are, its optics spread a star over about this many.
_USUAL_LEAST_PX, _LEAST_PX = 2.0, 1.0


class Seeing(NamedTuple):
    px: float
    # Neither the file nor the project gave the seeing, so the image itself may know better.
    is_guess: bool
    # For the user: where the pixel scale came from, and where the seeing did.
    scale_account: str
    account: str


@dataclass(frozen=True)
class Optics:
    """A project's telescope, as far as it is known."""

    pixel_scale_arcsec: float | None = None
    seeing_arcsec: float | None = None

    @property
    def seeing_without_header(self) -> Seeing:
        return self.seeing_in(Header())

    @property
    def seeing_px(self) -> float | None:
        """For an image with no header. None where nothing is set, which means ZTF's own cutouts."""
        return self.seeing_without_header.px if self.pixel_scale_arcsec or self.seeing_arcsec else None

    def seeing_in(self, header: Header) -> Seeing:
        own_scale = facts.pixel_scale_of(header) if header else None
        known_scale = own_scale or self.pixel_scale_arcsec
        scale = known_scale or _ZTF_SCALE_ARCSEC
        source = "from the header" if own_scale else "the project's" if known_scale else "assumed, as for ZTF"
        scale_account = f"The pixel scale is {scale:.3g} arcsec ({source})."
        if own_px := header.number(SEEING_CARD) or facts.seeing_px_of(header, known_scale):
            return Seeing(max(own_px, _LEAST_PX), False, scale_account, "The seeing is from the header.")
        if self.seeing_arcsec:
            px = max(self.seeing_arcsec / scale, _LEAST_PX)
            account = f"The seeing is {self.seeing_arcsec:g} arcsec, or {px:.1f} px (the project's)."
            return Seeing(px, False, scale_account, account)
        px = max(_ZTF_SEEING_ARCSEC / scale, _USUAL_LEAST_PX)
        account = f"The seeing is assumed to be {px:.1f} px. If it is not, give the project its telescope."
        return Seeing(px, True, scale_account, account)

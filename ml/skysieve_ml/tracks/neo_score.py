"""The MPC's digest2 score: the chance, out of 100, that a track is an undiscovered near-Earth object's."""

import tempfile
import threading
from pathlib import Path

import digest2

from skysieve_ml.tracks import sky
from skysieve_ml.tracks.sky import Streaks
from skysieve_ml.tracks.stations import Station

# The MPC's confirmation page takes objects that score at least this.
WORTH_CONFIRMING = 65
# The library keeps its model in global variables.
_ONE_AT_A_TIME = threading.Lock()


def neo_scores(tracks: list[Streaks], station: Station) -> list[int | None]:
    """The score of each track of two or more streaks, or None where digest2 can find no orbit."""
    if not tracks:
        return []
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as folder:
        codes = Path(folder, "obscodes")
        place = f"{station.longitude_deg:10.5f}{station.rho_cos:8.6f}{station.rho_sin:+9.6f}"
        codes.write_text(f"{station.code}{place}station\n")
        with digest2.Digest2(obscodes_path=str(codes)) as scorer:
            return [_score(scorer, track, station) for track in tracks]


def _score(scorer: digest2.Digest2, track: Streaks, station: Station) -> int | None:
    places = zip(track["mjd"].tolist(), sky.ra_dec(sky.middles(track)).tolist(), strict=True)
    observations = [
        digest2.Observation(mjd, ra, dec, obscode=station.code) for mjd, (ra, dec) in sorted(places)
    ]
    try:
        return round(float(scorer.classify_tracklet(observations, classes=["NEO"]).noid.NEO))
    except RuntimeError:
        return None

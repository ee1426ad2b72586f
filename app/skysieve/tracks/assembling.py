"""From measured and compared candidates to tracks: what is one streak, one object, and its name."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from skysieve.tracks.models import Sighting
from skysieve.tracks.selection import Candidate
from skysieve.tracks.sightings import Merged, grouped_by, merged, streaks_of
from skysieve.tracks.states import State
from skysieve_ml.tracks import linking, sky
from skysieve_ml.tracks.sky import ARCSEC, Indices, Streaks

# A rejected cutout counts as a known object's streak only if it is at least this clear.
_MIN_SNR = 7.0
# Its length must also match the predicted one, to within the larger of this share and this angle.
_LENGTH_SHARE, _LENGTH_ARCSEC = 0.25, 4.0
# A track's name is one of these letters and an item's id in six characters, which is all that the MPC takes.
_INITIALS = "STUVWXYZ"


@dataclass
class Outcome:
    """The columns of a `Sighting` that linking decides."""

    state: str | None = None
    streak_id: int | None = None
    track: str | None = None
    identity: str | None = None
    confirmed: bool = False
    offered_to: str | None = None


@dataclass
class _Object:
    """A track or a lone streak."""

    streaks: Streaks
    pieces: list[list[Sighting]]
    # The designation that each streak was itself matched with.
    designations: list[str | None]
    ditched: bool

    @property
    def sightings(self) -> list[Sighting]:
        return list(chain.from_iterable(self.pieces))


def assemble(
    candidates: Mapping[int, Candidate],
    sightings: Mapping[int, Sighting],
    groups: Iterable[Sequence[int]],
    reported: Mapping[int, str],
) -> dict[int, Outcome]:
    """The outcome for each sighting, given the groups that scanners have made and the names in reports."""
    present = [each for id_, each in sightings.items() if id_ in candidates and each.measured_from]
    outcomes = {id_: Outcome() for id_ in sightings}
    for sighting in present:
        if not sighting.measurement and candidates[sighting.item_id].trusted:
            outcomes[sighting.item_id].state = State.NO_STREAK
    measured = [each for each in present if each.measurement]
    linked = [each for each in measured if candidates[each.item_id].trusted or _is_clear_match(each)]
    group_of = {item_id: number for number, group in enumerate(groups, 1) for item_id in group}
    # What scanners have ditched is linked apart, so that it spoils no track, yet stays one if it was one.
    pools = grouped_by(((each.station, candidates[each.item_id].ditched), each) for each in linked)
    objects = [
        found
        for (_, ditched), pool in pools.items()
        for found in _objects_in(pool, candidates, group_of, ditched)
    ]
    tracks = _named([each for each in objects if len(each.streaks) > 1], reported)
    for name, found in (*tracks.items(), *((None, each) for each in objects if len(each.streaks) == 1)):
        state, identity = _state_of(found, reported)
        for pieces, designation in zip(found.pieces, found.designations, strict=True):
            for piece in pieces:
                outcomes[piece.item_id] = Outcome(state, pieces[0].item_id, name, identity, bool(designation))
    spare = [
        each for each in measured if not outcomes[each.item_id].state and not candidates[each.item_id].ditched
    ]
    for item_id, name in _offers(spare, tracks):
        outcomes[item_id].offered_to = name
    return outcomes


def _length_error_arcsec(sighting: Sighting) -> float:
    length = float(sky.lengths(streaks_of([sighting]))[0]) / ARCSEC
    return length - float((sighting.match or {})["length_arcsec"])


def _is_clear_match(sighting: Sighting) -> bool:
    if not (sighting.match and sighting.measurement):
        return False
    error, snr = _length_error_arcsec(sighting), sighting.measurement["snr"]
    allowed = max(_LENGTH_ARCSEC, _LENGTH_SHARE * sighting.match["length_arcsec"])
    fits = abs(error) < allowed or (error < 0 and sighting.measurement["partial"])
    return bool(fits and (snr is None or snr >= _MIN_SNR))


def _designations(found: Merged, candidates: Mapping[int, Candidate]) -> list[str | None]:
    """An object makes one streak in an exposure, so of several that match only the likeliest is its own."""
    rivals = defaultdict(list)
    for index, (pieces, exposure) in enumerate(
        zip(found.pieces, sky.exposures(found.streaks)[1].tolist(), strict=True)
    ):
        for piece in pieces:
            if piece.match:
                misfit = abs(_length_error_arcsec(piece)) + piece.match["offset_arcsec"] / 10
                rank = not candidates[piece.item_id].trusted, misfit
                rivals[piece.match["designation"], exposure].append((rank, index))
    best = {min(ranked)[1]: designation for (designation, _), ranked in rivals.items()}
    return [best.get(index) for index in range(len(found.streaks))]


def _objects_in(
    pool: Sequence[Sighting], candidates: Mapping[int, Candidate], group_of: Mapping[int, int], ditched: bool
) -> Iterator[_Object]:
    found = merged(pool)
    rows = [
        (index, designation)
        for index, designation in enumerate(_designations(found, candidates))
        if designation or any(candidates[piece.item_id].trusted for piece in found.pieces[index])
    ]
    streaks, pieces = found.streaks[[index for index, _ in rows]], [found.pieces[index] for index, _ in rows]
    designations = [designation for _, designation in rows]
    groups = [max(group_of.get(piece.item_id, 0) for piece in each) for each in pieces]
    identities = _identities(groups, designations)
    track_of = linking.link(streaks, list(_together(identities, streaks)), identities)
    for members in sky.grouped(track_of):
        chosen = members.tolist()
        yield _Object(
            streaks[members], [pieces[i] for i in chosen], [designations[i] for i in chosen], ditched
        )


def _identities(groups: Sequence[int], designations: Sequence[str | None]) -> Indices:
    """A number for each scanner's group and each known object, or zero.

    A known object's later streaks go to the group that has most of its others.
    """
    pairs = Counter((name, group) for name, group in zip(designations, groups, strict=True) if name and group)
    numbers = {name: -number for number, name in enumerate(dict.fromkeys(filter(None, designations)), 1)}
    numbers |= {name: group for (name, group), count in reversed(pairs.most_common()) if count > 1}
    return np.array(
        [group or numbers.get(name or "", 0) for name, group in zip(designations, groups, strict=True)],
        np.intp,
    )


def _together(identities: Indices, streaks: Streaks) -> Iterator[Indices]:
    """The streaks of each identity in each night, with no two from one exposure."""
    exposures = sky.exposures(streaks)[1]
    for members in sky.grouped(identities):
        if identities[members[0]]:
            members = members[np.unique(exposures[members], return_index=True)[1]]
            yield from np.split(
                members, np.flatnonzero(np.diff(streaks["mjd"][members]) > linking.MAX_GAP_DAYS) + 1
            )


def _named(tracks: Sequence[_Object], reported: Mapping[int, str]) -> dict[str, _Object]:
    """Each name stays with the track that has most of the streaks that bore it, in a report above all."""
    claims: Counter[tuple[str, int]] = Counter()
    for index, track in enumerate(tracks):
        for sighting in track.sightings:
            if name := reported.get(sighting.item_id):
                claims[name, index] += 10_000
            elif sighting.track:
                claims[sighting.track, index] += 1 + (not track.ditched)
    names: dict[int, str] = {}
    taken = set()
    for (name, index), _ in claims.most_common():
        if index not in names and name not in taken:
            names[index] = name
            taken.add(name)
    taken |= {name for name, _ in claims} | set(reported.values())
    for index, track in enumerate(tracks):
        if index not in names:
            names[index] = _new_name(track, taken)
            taken.add(names[index])
    return {names[index]: track for index, track in enumerate(tracks)}


def _new_name(track: _Object, taken: Collection[str]) -> str:
    ids = (np.base_repr(each.item_id % 36**6, 36).zfill(6) for each in track.sightings)
    return next(name for initial, id_ in product(_INITIALS, ids) if (name := initial + id_) not in taken)


def _state_of(found: _Object, reported: Collection[int]) -> tuple[State, str | None]:
    """An object's state, with its designation or its satellite's name."""
    sightings = found.sightings
    known = Counter(filter(None, found.designations)).most_common(1)
    designation = known[0][0] if known else None
    satellites = Counter(each.satellite for each in sightings if each.satellite).most_common(1)
    if found.ditched:
        return State.DITCHED, designation
    if not designation and satellites and 2 * satellites[0][1] > len(sightings):
        return State.ARTIFICIAL, satellites[0][0]
    if any(each.item_id in reported for each in sightings):
        return State.REPORTED, designation
    if designation:
        return State.KNOWN, designation
    return State.NEW if any(each.checked for each in sightings) else State.NOT_CHECKED, None


def _offers(spare: Sequence[Sighting], tracks: Mapping[str, _Object]) -> Iterator[tuple[int, str]]:
    """The rejected cutouts that fit a track, by item id and with its name."""
    for station, sightings in grouped_by((each.station, each) for each in spare).items():
        streaks = streaks_of(sightings)
        for name, track in tracks.items():
            if not track.ditched and track.pieces[0][0].station == station:
                for index in linking.along_paths([track.streaks], streaks).tolist():
                    if linking.would_join(track.streaks, streaks[index : index + 1]):
                        yield sightings[index].item_id, name

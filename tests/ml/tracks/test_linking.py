import numpy as np
import pytest

from skysieve_ml.tracks import linking, simulate, sky

MJD = 58153.3


def passing(station, hours, at=(160, 10), rate=25, angle=70):
    flyby = simulate.flyby(station, MJD, sky.direction(*at), rate, angle)
    return simulate.measured(flyby.streaks(station, MJD + np.array(hours) / 24), np.random.default_rng(0))


def test_objects_are_linked_among_five_thousand_false_candidates(palomar):
    night = simulate.night(np.random.default_rng(7), palomar)
    seen_thrice, linked, false = simulate.linked(night, linking.link(night.streaks))
    assert seen_thrice >= 25 and linked >= 0.95 * seen_thrice and false <= 1


@pytest.mark.parametrize("at", [(359.9, 5), (40, 89.7)])
def test_a_track_across_0h_or_the_pole_is_one_track(palomar, at):
    assert len(set(linking.link(passing(palomar, [-1, -0.3, 0.5, 2], at)))) == 1


def test_two_objects_that_cross_are_two_tracks(palomar):
    both = np.concatenate([passing(palomar, [-1, 0, 1], angle=angle) for angle in (70, 110)])
    assert [group.tolist() for group in sky.grouped(linking.link(both))] == [[0, 1, 2], [3, 4, 5]]


def test_a_streak_that_was_measured_far_too_short_stays_in_its_track(palomar):
    track = passing(palomar, [0, 0.5, 1.5])
    track["ends"][1, 1] = sky.unit(track["ends"][1, 0] + 0.4 * sky.spans(track)[1])
    assert len(set(linking.link(track))) == 1


def test_what_is_known_of_identity_outranks_the_fit(palomar):
    streaks = np.concatenate([passing(palomar, [0, 0.5, 1, 1.5]), passing(palomar, [2], at=(200, 40))])
    track_of = linking.link(streaks, [np.array([3, 4])], np.array([1, 1, 0, 2, 0]))
    assert track_of[0] == track_of[1] == track_of[2] != track_of[3] == track_of[4]


def test_an_artefact_that_stays_in_one_place_is_no_track(palomar):
    streaks = passing(palomar, [0, 0.5, 1])
    streaks["ends"] = streaks["ends"][0]
    assert len(set(linking.link(streaks))) == 3

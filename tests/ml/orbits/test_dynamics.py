import numpy as np
import pytest
from benchmarks.orbit_integrators import with_rebound
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from tests.orbit_support import quietly

from skysieve_ml.orbits import moid, simulate
from skysieve_ml.orbits.dynamics import impactors, stepper
from skysieve_ml.orbits.dynamics.approaches import closest
from skysieve_ml.orbits.dynamics.encounters import FLYING, SUN
from skysieve_ml.orbits.dynamics.kepler import drift, to_states
from skysieve_ml.orbits.dynamics.planets import BULK, EARTH, EPOCH, PRECISE, states_at
from skysieve_ml.orbits.dynamics.stepper import fly
from skysieve_ml.orbits.elements import AU_KM, GM_SUN, YEAR, from_states, make_orbits, trace


def near_earth(count):
    return simulate.observed(simulate.Family.NEAR_EARTH, count, np.random.default_rng(0))


@given(st.floats(0.005, 40), st.floats(0, 4), st.floats(-20_000, 20_000), st.floats(-5, 5))
def test_keplers_equation_is_solved_on_any_conic(q, e, since, days):
    (state,) = to_states(make_orbits(1, q=q, e=e, i=20, node=30, peri=40, since_perihelion=since))
    x, v = drift(tuple(state[:3]), tuple(state[3:]), days)
    (direct,) = to_states(make_orbits(1, q=q, e=e, i=20, node=30, peri=40, since_perihelion=since + days))
    assert x == pytest.approx(direct[:3], rel=1e-5, abs=1e-5)
    assert np.linalg.norm(np.cross(x, v)) == pytest.approx(np.sqrt(GM_SUN * q * (1 + e)), rel=1e-6)


def test_elements_survive_the_trip_through_position_and_velocity():
    orbits = near_earth(200)
    again = from_states(to_states(orbits), EPOCH)
    for name in ("q", "e", "i", "node", "peri", "since_perihelion"):
        assert again[name] == pytest.approx(orbits[name], abs=1e-6)


def test_the_moid_is_what_a_search_of_both_orbits_finds():
    rng = np.random.default_rng(1)
    orbits = np.concatenate([near_earth(15), simulate.observed(simulate.Family.COMET, 10, rng)])
    orbits["e"][-5:], orbits["q"][-7:-3] = rng.uniform(1, 3, 5), 0.05
    earth = {"q": moid.EARTH_A * (1 - moid.EARTH_E), "e": moid.EARTH_E, "i": 0, "node": 0}
    ring = KDTree(trace(earth | {"peri": moid.EARTH_PERIHELION_DEG}, 2000, 2).T, compact_nodes=False)
    searched = [ring.query(trace(orbit, 5000, orbit["q"] + 1.5).T)[0].min() for orbit in orbits]
    assert moid.moid(orbits) == pytest.approx(searched, abs=2e-3)


def test_the_precise_earth_keeps_to_de440_for_decades_either_way():
    de440 = {
        2454746.5: (0.9698448536399398, 0.2413975429422758, -5.079042556470042e-06),
        2488069.5: (-0.157407132988733, 0.9706777444601077, -0.0002182183279979188),
    }
    for jd, position in de440.items():
        assert np.linalg.norm(states_at(PRECISE, jd)[EARTH, :3] - position) * AU_KM < 100


def test_the_stepper_follows_ias15_through_encounters_more_closely_than_trace():
    orbits = near_earth(3000)
    orbits = orbits[closest(BULK, orbits, EPOCH, EPOCH + 3652, quietly).distance_au < 0.03][:20]
    flight = fly(BULK, to_states(orbits), orbits["epoch"], EPOCH + 3652, quietly)
    truth, trace_got = (with_rebound(name, to_states(orbits), 3652) for name in ("ias15", "trace"))
    ours, theirs = (np.linalg.norm(found - truth, axis=1) for found in (flight.states[:, :3], trace_got))
    assert len(orbits) == 20
    assert (np.percentile(ours, [50, 90]) < np.percentile(theirs, [50, 90])).all()


def test_a_path_depends_on_neither_its_batch_nor_the_stretches(monkeypatch):
    orbits = near_earth(600)
    epochs = EPOCH + np.random.default_rng(0).uniform(-900, 5000, len(orbits))
    together = fly(BULK, to_states(orbits), epochs, EPOCH + 4000, quietly)
    monkeypatch.setattr(stepper, "_STRETCH_STEPS", 4096)
    few = [epochs.argmin(), epochs.argmax(), 300, 599]
    apart = fly(BULK, to_states(orbits)[few], epochs[few], EPOCH + 4000, quietly)
    assert apart.states.tolist() == together.states[few].tolist()
    monkeypatch.setattr(stepper, "_STRETCH_STEPS", 37)
    cut = fly(BULK, to_states(orbits), epochs, EPOCH + 4000, quietly)
    assert np.median(abs(cut.states - together.states)) < 1e-9
    assert cut.closest_au == pytest.approx(together.closest_au, rel=1e-3)


def test_an_orbit_that_dips_into_the_sun_ends_there():
    orbits = make_orbits(2, q=[0.003, 0.02], e=0.99, i=30, node=0, peri=0, since_perihelion=-15, epoch=EPOCH)
    assert fly(BULK, to_states(orbits), orbits["epoch"], EPOCH + 40, quietly).fate.tolist() == [SUN, FLYING]


def test_known_impactors_hit_the_earth_on_their_dates():
    made = impactors.make_chunk(impactors.Plan(200, 0, 11.3, 2, 12), 0, quietly)
    found = closest(BULK, made, EPOCH, EPOCH + 13 * YEAR, quietly)
    assert (len(made), found.hits_earth.mean() > 0.9) == (200, True)
    assert np.median(abs(2026 + (found.jd - EPOCH) / YEAR - made["launch_year"])) < 0.02
    assert np.histogram(made["launch_year"], 4)[0] == pytest.approx([50] * 4, abs=5)
    assert np.mean(made["i"] > 90) < 0.15


def test_the_shipped_impactors_have_the_default_settings():
    shipped = simulate.shipped_impactors()
    assert [shipped["launch_km_s"].min(), shipped["launch_km_s"].max()] == pytest.approx([11.3, 45], abs=0.1)
    assert [shipped["launch_year"].min(), shipped["launch_year"].max()] == pytest.approx([2326, 22026], abs=5)

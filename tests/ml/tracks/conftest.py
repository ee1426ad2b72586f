import pytest

from skysieve_ml.tracks import stations


@pytest.fixture(scope="session")
def palomar():
    return stations.find_station("I41")

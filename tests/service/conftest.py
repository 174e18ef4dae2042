import pytest

import apphabit
from tests.service.support import Server


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    """A model of six simulated people, whose log ends in March 2025."""
    path = tmp_path_factory.mktemp("model") / "city.apphabit"
    apphabit.fit(apphabit.simulate(users=6, days=3), "markov").save(path)
    return path


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A server with the shipped weights, shared by a module's tests, which each use people of their own."""
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running

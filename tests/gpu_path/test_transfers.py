"""A GPU idles whenever the host waits for it, so that must not happen once per model."""

import pytest

from tests.support.workflows import COMMANDS, by_kind, events_on_stand_in, write_inputs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {models: write_inputs(tmp_path_factory.mktemp("inputs"), models) for models in (3, 6)}


@pytest.mark.parametrize("name", COMMANDS)
def test_transfers_and_waits_do_not_grow_with_the_models(name, folders):
    fewer, more = (events_on_stand_in(name, folder, models) for models, folder in folders.items())
    assert by_kind(fewer)["download"] > 0
    assert by_kind(more - fewer).keys() <= {"launch"}, more - fewer

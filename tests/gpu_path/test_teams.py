"""The team functions, and the means of testing team items without a GPU."""

import numpy as np
import pytest

from gpuomics.backend import get_backend
from gpuomics.backend.items import (
    TEAM,
    member,
    team_add,
    team_array,
    team_count,
    team_item,
    team_read,
    team_sync,
)
from gpuomics.kernels.team.together import (
    arrives_last,
    own_part,
    team_any,
    team_argmax,
    team_argmin,
    team_running_sum,
    team_sum,
)
from gpuomics.tables.arrays import to_host
from tests.support import teams


@team_item
def describe(row, x, facts, positive, running, counts):
    tally = team_array(4, np.int32)
    for value in own_part(0, 4):
        tally[value] = 0
    team_sync()
    total, high, highest, low, lowest, nine = 0.0, -np.inf, -1, np.inf, -1, False
    for at in own_part(0, x.shape[1]):
        value = x[row, at]
        total, nine = total + value, nine | (value == 9)
        if value > high:
            high, highest = value, np.int64(at)
        if value < low:
            low, lowest = value, np.int64(at)
        team_add(tally, int(value) % 4, 1)
    found = team_sum(total), team_argmax(high, highest), team_argmin(low, lowest), team_any(nine)
    if member() == TEAM - 1:
        facts[row, 0], facts[row, 5] = found[0], found[3]
        facts[row, 1], facts[row, 2] = found[1]
        facts[row, 3], facts[row, 4] = found[2]
    listed, carried = 0, 0.0
    for first in range(0, x.shape[1], TEAM):
        place = first + member()
        value = x[row, place] if place < x.shape[1] else 0.0
        earlier, flagged = team_count(value > 0)
        if value > 0:
            positive[row, listed + earlier] = place
        summed = carried + team_running_sum(value)
        if place < x.shape[1]:
            running[row, place] = summed
        listed, carried = listed + flagged, team_read(summed, TEAM - 1)
    team_sync()
    for value in own_part(0, 4):
        counts[row, value] = tally[value]


def check_description(name):
    backend, x = get_backend(name), np.random.default_rng(0).integers(-9, 9, (2, 75)) * 1.0
    x[1, [40, 70]] = 9
    xp = backend.xp
    results = xp.zeros((2, 6)), xp.zeros(x.shape), xp.zeros(x.shape), xp.zeros((2, 4))
    backend.launch(describe, 2, xp.asarray(x), *results)
    for row, facts, positive, running, counts in zip(x, *map(to_host, results), strict=True):
        assert list(facts) == [sum(row), max(row), row.argmax(), min(row), row.argmin(), 9 in row]
        assert list(positive[: (row > 0).sum()]) == list(np.flatnonzero(row > 0))
        assert list(running) == list(row.cumsum())
        assert list(counts) == list(np.bincount(row.astype(int) % 4))


def test_the_team_functions_agree_with_numpy(backend):
    check_description(backend)


@pytest.mark.parametrize("size", [2, 32])
def test_they_agree_in_teams_of_several_members(size, monkeypatch):
    teams.install(monkeypatch, size)
    check_description("cupy")


@team_item
def add_up(index, parts, arrivals, total):
    for at in own_part(0, parts.shape[1]):
        parts[index, at] = index + 1
    if arrives_last(arrivals, 0, len(parts)):
        for at in own_part(0, parts.shape[1]):
            for other in range(len(parts)):
                total[at] += parts[other, at]


def test_the_last_team_sees_what_the_others_wrote(backend):
    chosen = get_backend(backend)
    parts, arrivals, total = (chosen.xp.zeros(shape, np.int64) for shape in ((5, 40), 1, 40))
    for _ in range(2):
        chosen.launch(add_up, 5, parts, arrivals, total)
    assert set(to_host(total)) == {30}


@team_item
def forgets_to_wait(index, values):
    values[member()] = values[(member() + 1) % TEAM] + 1


@team_item
def leaves_early(index, values):
    if member() > 0:
        team_sync()


@pytest.mark.parametrize(("item", "fault"), [(forgets_to_wait, "order"), (leaves_early, "parted")])
def test_a_faulty_team_item_is_caught(item, fault):
    with pytest.raises(teams.TeamError, match=fault):
        teams.launch_teams(item, 1, (np.zeros(32),), 32)

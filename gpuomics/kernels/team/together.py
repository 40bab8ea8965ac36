"""Loops that a team shares, and results that it reaches together.

Every member gets the same result, to the last bit, so the team can branch on it. A reduction does
not take the place of a `team_sync`. For a team of one, it compiles to nothing.
"""

from typing import Any

import numpy as np

from gpuomics.backend.items import (
    TEAM,
    WIDTH,
    member,
    routine,
    team_add,
    team_ballot,
    team_fence,
    team_read,
    team_sync,
)

_NO_PLACE = 2**31 - 1


@routine
def own_part(start: Any, stop: Any) -> Any:
    """This member's part of `range(start, stop)`: every `TEAM`-th index, as a uint64."""
    return range(np.uint64(np.int64(start) + member()), np.uint64(stop), np.uint64(TEAM))


@routine
def own_tiles(start: Any, stop: Any) -> Any:
    """Where this member's tiles of `WIDTH` lanes begin, as uint64s. The last may pass `stop`."""
    first = np.uint64(np.int64(start) + member() * WIDTH)
    return range(first, np.uint64(stop), np.uint64(TEAM * WIDTH))


@routine
def team_any(flag: Any) -> Any:
    """Whether any member's `flag` is true."""
    return team_ballot(flag) != np.uint64(0)


@routine
def team_sum(value: Any) -> Any:
    """The sum of the members' values."""
    distance = TEAM // 2
    while distance > 0:
        value += team_read(value, member() ^ distance)
        distance //= 2
    # A GPU may fuse a member's product into its first addition, and so round each sum differently.
    return team_read(value, 0)


@routine
def team_max(value: Any) -> Any:
    """The greatest of the members' values, of which none may be NaN."""
    distance = TEAM // 2
    while distance > 0:
        value = max(value, team_read(value, member() ^ distance))
        distance //= 2
    return value


@routine
def team_min(value: Any) -> Any:
    """The least of the members' values, of which none may be NaN."""
    distance = TEAM // 2
    while distance > 0:
        value = min(value, team_read(value, member() ^ distance))
        distance //= 2
    return value


@routine
def team_argmax(value: Any, place: Any) -> Any:
    """The greatest `value`, and the least `place` that comes with it. Places must fit an int32."""
    greatest = team_max(value)
    return greatest, np.int64(team_min(np.int32(place if value == greatest else _NO_PLACE)))


@routine
def team_argmin(value: Any, place: Any) -> Any:
    """The least `value`, and the least `place` that comes with it. Places must fit an int32."""
    least = team_min(value)
    return least, np.int64(team_min(np.int32(place if value == least else _NO_PLACE)))


@routine
def team_running_sum(value: Any) -> Any:
    """The sum of the values of this member and all earlier ones. It differs between members."""
    distance = 1
    while distance < TEAM:
        earlier = team_read(value, max(member() - distance, 0))
        if member() >= distance:
            value += earlier
        distance *= 2
    return value


@routine
def arrives_last(arrivals: Any, index: Any, teams: Any) -> Any:
    """Whether this is the last of `teams` to get here. If so, it may read what the others wrote.

    `arrivals[index]` counts them, from zero, and can be used again in the next launch.
    """
    team_sync()
    earlier = np.int64(0)
    if member() == 0:
        team_fence()
        earlier = np.int64(team_add(arrivals, index, 1))
        team_fence()
    team_sync()
    return (team_read(earlier, 0) + 1) % teams == 0

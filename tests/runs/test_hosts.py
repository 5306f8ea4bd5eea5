"""Meetings, between threads that stand for processes."""

import concurrent.futures
import threading

import pytest

from tagkd.core.errors import Interrupted, UserError
from tagkd.runs import hosts


def outcomes(*works, signals=((), ())):
    """What each of the team's members returned or raised."""
    board, barrier = [b""] * len(works), threading.Barrier(len(works), timeout=10)

    def member(index):
        def exchange(message):
            board[index] = message
            barrier.wait()
            heard = list(board)
            barrier.wait()
            return heard

        with hosts.working_in(hosts.Team(index, len(works), exchange, signals[index])):
            return works[index]()

    with concurrent.futures.ThreadPoolExecutor(len(works)) as threads:
        futures = [threads.submit(member, index) for index in range(len(works))]
    return [future.exception() or future.result() for future in futures]


@pytest.mark.parametrize("value", [b"two\nlines\0", {"a": [1, None]}, None])
def test_the_leader_calls_once_for_all(value):
    calls = []
    inner = hosts.by_leader(lambda: calls.append(hosts.process_index_and_count()))
    work = hosts.by_leader(lambda: inner() or value)
    assert outcomes(work, work) == [value, value] and calls == [(0, 1)]


def test_any_error_of_the_leader_reaches_the_others():
    work = hosts.by_leader(lambda: 1 / 0)
    ours, theirs = outcomes(work, work)
    assert isinstance(ours, ZeroDivisionError) and str(theirs) == "process 0: division by zero"


def test_a_signal_to_one_stops_all_at_the_next_meeting():
    work = hosts.by_leader(lambda: None)
    stops = outcomes(work, work, signals=((), (15,)))
    assert [(type(stop), stop.signal_number) for stop in stops] == [(Interrupted, 15)] * 2


def test_no_process_gets_the_answer_to_another_question():
    errors = outcomes(lambda: hosts.gather("this", 1), lambda: hosts.gather("that", 2))
    assert list(map(str, errors)) == ["the processes are out of step, at that and this"] * 2


def test_an_error_within_a_step_calls_no_meeting():
    messages = []
    team = hosts.Team(0, 2, messages.append)
    with pytest.raises(UserError), hosts.working_in(team), hosts.in_step():
        raise UserError("a photo is gone")
    assert not messages and not team.has_ended

"""The scheduler alone, with a clock that the test moves and workers that are only names."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from diffcut._runner.scheduler import MOST_WORKERS, Scheduler


class Side:
    def __init__(self, further_seconds=0.2):
        self.idle, self.further_seconds, self.started = [], further_seconds, 0


class Cuts:
    def __init__(self, **settings):
        self.now, self.running, self.tasks = 0, {}, []
        self.scheduler = Scheduler(clock=lambda: self.now, **settings)

    async def add(self, side, number, *, fresh=False, alone=False):
        async def cut():
            async with self.scheduler.turn(side, fresh=fresh, alone=alone) as turn:
                side.started += turn.worker is None
                self.running[turn] = asyncio.Event()
                await self.running[turn].wait()
                side.idle += [] if fresh else ["worker"]

        self.tasks += [asyncio.create_task(cut()) for _ in range(number)]
        await self.after(0)

    async def after(self, seconds, *, waiting=None, finished=False):
        self.now += seconds
        for turn in [*self.running]:
            if finished:
                self.running.pop(turn).set()
            elif waiting is not None:
                self.scheduler.report(turn, is_waiting=waiting)
        for _ in range(4):
            await asyncio.sleep(0)


@asynccontextmanager
async def cuts_on(**settings):
    cuts = Cuts(**settings)
    yield cuts
    for task in cuts.tasks:
        task.cancel()


def in_a_loop(test):
    return lambda: asyncio.run(test())


@in_a_loop
async def test_cuts_that_work_get_a_worker_a_core_however_many_there_are():
    sides = Side(), Side()
    async with cuts_on(cores=2, backlogs=dict.fromkeys(sides, 10_000)) as cuts:
        for side in sides:
            await cuts.add(side, 60)
        for _ in range(50):
            await cuts.after(0.05, waiting=False)
            await cuts.after(0, finished=True)
        assert [side.started for side in sides] == [1, 1]


@in_a_loop
async def test_cuts_that_wait_overlap_up_to_a_bound():
    async with cuts_on(cores=2) as cuts:
        await cuts.add(Side(), 200)
        for _ in range(100):
            await cuts.after(0.05, waiting=True)
        assert len(cuts.running) == MOST_WORKERS


@pytest.mark.parametrize(("backlog", "workers"), [(0, 1), (5_000, 4)])
def test_a_worker_is_added_only_if_it_pays_for_its_start(backlog, workers):
    async def test():
        side = Side(further_seconds=0.5)
        async with cuts_on(cores=4, backlogs={side: backlog}) as cuts:
            await cuts.add(side, 40)
            for _ in range(8):
                await cuts.after(0.005, finished=True)
            return side.started

    assert asyncio.run(test()) == workers


@in_a_loop
async def test_jobs_bounds_even_the_cuts_that_wait():
    async with cuts_on(width=3, cores=8) as cuts:
        await cuts.add(Side(), 10, fresh=True)
        await cuts.after(1, waiting=True)
        assert len(cuts.running) == 3


@in_a_loop
async def test_a_cut_that_runs_alone_has_nothing_beside_it():
    async with cuts_on(cores=4) as cuts:
        side = Side()
        await cuts.add(side, 2, fresh=True)
        await cuts.add(side, 1, alone=True)
        await cuts.add(side, 2, fresh=True)
        seen = []
        for _ in range(3):
            await cuts.after(1, waiting=True)
            seen.append([turn.alone for turn in cuts.running])
            await cuts.after(0, finished=True)
        assert seen == [[False, False], [True], [False, False]]

"""Two replicas, random operations and random faults. Every message is checked against what the dataset holds."""

import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from leaderboard.common.errors import RefusedError, StoreError
from leaderboard.common.settings import Settings
from leaderboard.hosting.planning import EditConflictError
from leaderboard.hosting.service import Service
from leaderboard.records import Submission, decode
from leaderboard.stores import Contents
from leaderboard.stores.commits import CommitBudget
from leaderboard.stores.hub import HubStore
from leaderboard.stores.hub_calls import RetryPolicy
from leaderboard.stores.unconfirmed import InDoubtError
from tests.storing.conftest import REPO
from tests.support import standin_hub as faults
from tests.support.runs import make_run
from tests.support.standin_hub import OWNER_TOKEN, error

# No doubt is settled by time here: only by what the dataset shows.
HASTY = RetryPolicy(attempts=2, first_wait=0.0001, timeout=10, deadline=30, settling=3600)
RUNS = [make_run(seed, benchmarks=["arc"]) for seed in range(3)]
AT_COMMIT = [faults.APPLY_THEN_DROP, faults.APPLY_THEN_NONSENSE, faults.APPLY_LATER, faults.DROP, error(500)]
STEPS = 80


@dataclass(frozen=True)
class Request:
    action: str
    run: object
    shown: Submission | None = None
    """The version that the user saw, which may be an old one."""
    field: str = ""
    text: str = ""

    def send(self, service):
        if self.action == "submit":
            return service.submit(self.run, self.run.model)
        if self.action == "withdraw":
            return service.withdraw(self.shown.id)
        return service.amend(self.shown.id, replace(self.shown.run, **{self.field: self.text}))

    def is_fulfilled(self, board):
        if self.action == "submit":
            return any(row.model == self.run.model for row in board.rows.values())
        if self.action == "withdraw":
            return board.row(self.shown.id) is None
        return getattr(board.history(self.shown.id)[-1].run, self.field) == self.text


def board_on(hub):
    files = (content for path, content in hub.files(REPO).items() if "/" in path)
    records = [decode(line, "the dataset") for content in files for line in content.splitlines()]
    assert len(records) == len({record.id for record in records})
    return Contents({record.id: record for record in records})


def sent_by(doubt):
    return [record for plan in doubt.plans for record in plan.records]


class Simulation:
    def __init__(self, hub, folder, seed):
        self.hub, self.rng, self.said = hub, random.Random(seed), Counter()
        self.stores = [HubStore(REPO, OWNER_TOKEN, folder / name, HASTY, CommitBudget(10**6)) for name in "ab"]
        self.services = [Service(Settings(folder), store) for store in self.stores]
        self.last, self.unconfirmed, self.unknown, self.confirmed = [None, None], [], {}, set()
        self.stores[0].add([])

    def next_request(self, replica, step):
        """Often the same again, as after a failure."""
        known, run = self.stores[replica].current(), self.rng.choice(RUNS)
        versions = sorted((head.created, head.id) for head in known.of_model(run.model))
        shown = self.rng.choice([known.version(key) for _, key in versions[-3:]] or [None])
        action = self.rng.choice(["submit", "submit", "amend", "amend", "amend", "withdraw"]) if shown else "submit"
        new = Request(action, run, shown, self.rng.choice(["label", "note"]), f"step {step}")
        self.last[replica] = self.last[replica] if self.last[replica] and self.rng.random() < 0.3 else new
        return self.last[replica]

    def break_something(self):
        kind, fault = self.rng.random(), self.rng.choice(AT_COMMIT)
        if kind < 0.3:
            self.hub.fail_after_commit(fault)
        elif kind < 0.45:
            self.hub.fail_next("commit", fault, self.rng.choice([None, *AT_COMMIT]))
        elif kind < 0.65:
            self.hub.fault = lambda route: error(503)

    def step(self, step):
        replica = self.rng.randrange(2)
        request, before = self.next_request(replica, step), board_on(self.hub)
        self.break_something()
        try:
            answer = request.send(self.services[replica])
        except (StoreError, RefusedError) as refusal:
            answer = refusal
        for store in self.stores:
            store.close()  # waits for the merging of files
        self.hub.recover()
        self.check(request, answer, before, board_on(self.hub), replica)
        if self.rng.random() < 0.3:
            self.catch_up()
        if self.rng.random() < 0.2:
            self.rng.choice(self.stores).refresh()

    def check(self, request, answer, before, after, replica):
        is_unchanged = set(after.records) == set(before.records)
        if isinstance(answer, InDoubtError):
            self.said["not known"] += 1
            self.unconfirmed.append((answer, replica))
            self.unknown[replica, request] = {record.id for record in sent_by(answer)}
        elif isinstance(answer, EditConflictError):
            self.said["conflict"] += 1
            theirs = getattr(after.row(request.shown.id).run, request.field)
            assert is_unchanged and theirs not in (request.text, getattr(request.shown.run, request.field))
        elif isinstance(answer, RefusedError):
            self.said["no such row"] += 1
            assert is_unchanged and after.row(request.shown.id) is None
        elif isinstance(answer, StoreError):
            self.said["not saved"] += 1
            assert is_unchanged
            if str(answer).startswith("Not saved") and (replica, request) in self.unknown:
                self.hub.catch_up()  # the same request, sent before, must not land after all
                assert not self.unknown[replica, request] & set(board_on(self.hub).records) - self.confirmed
        else:
            self.said["unchanged" if is_unchanged else "saved"] += 1
            assert request.is_fulfilled(after)
            if request.action != "withdraw":
                assert answer.is_new != is_unchanged and answer.submission.id in after.rows
            if request.action == "amend":
                other = {"label": "note", "note": "label"}[request.field]
                assert getattr(answer.submission.run, other) == getattr(before.row(request.shown.id).run, other)
            self.confirmed |= set(after.records)

    def catch_up(self):
        """Let late commits arrive. None may be one of which a replica has said that it was not saved."""
        endings = [(doubt, *doubt.ending(self.stores[replica].current)) for doubt, replica in self.unconfirmed]
        denied = {r.id for doubt, is_settled, plan in endings if is_settled and not plan for r in sent_by(doubt)}
        retried = {r.id for doubt, is_settled, _ in endings if not is_settled for r in sent_by(doubt)}
        before = set(board_on(self.hub).records)
        self.hub.catch_up()
        assert not (set(board_on(self.hub).records) - before) & (denied - retried)


@pytest.mark.parametrize("seed", range(4))
def test_each_message_agrees_with_the_dataset(hub, tmp_path, seed):
    simulation = Simulation(hub, tmp_path, seed)
    for step in range(STEPS):
        simulation.step(step)
    simulation.catch_up()
    hub.put(REPO, {"notes.txt": b"any commit shuts out those that were still to come"})
    board = board_on(hub)

    assert simulation.confirmed <= set(board.records)
    assert [set(store.refresh().rows) for store in simulation.stores] == [set(board.rows)] * 2
    assert max(Counter(row.model for row in board.rows.values()).values(), default=1) == 1
    replaced = Counter(record.replaces for record in board.records.values() if getattr(record, "replaces", None))
    assert set(replaced.values()) == {1}
    for doubt, replica in simulation.unconfirmed:
        is_settled, plan = doubt.ending(simulation.stores[replica].current)
        assert is_settled and bool(plan) == any(board.holds(plan.records) for plan in doubt.plans)
    assert {"saved", "unchanged", "not saved", "not known"} <= set(simulation.said)

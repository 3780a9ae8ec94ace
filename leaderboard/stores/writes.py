"""A write on its way to the Hub, and what can truthfully be said of it when the Hub fails."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from leaderboard.common.errors import StoreError
from leaderboard.stores.base import Contents, Plan, Planner
from leaderboard.stores.hub_calls import HubError
from leaderboard.stores.unconfirmed import InDoubtError, UnconfirmedCommit

_UNKNOWN = "It is not known whether this was saved: {}. Trying again is safe; it never adds a row twice."
_EARLIER_UNKNOWN = (
    "It is not known whether an earlier change to this row was saved: {}. This request changed nothing. "
    "Try again in a minute."
)


@dataclass(eq=False)
class Write:
    planner: Planner[Any]
    end: float
    needs_latest: bool
    """Whether the plan holds only for the contents that it was made from."""
    answer: "Future[Any]" = field(default_factory=Future)
    """Cancelled when the caller stops waiting. From then on nothing more is sent."""
    sent: list[tuple[UnconfirmedCommit, Plan[Any]]] = field(default_factory=list)

    def outcome(self, contents: Contents) -> Plan[Any] | Exception:
        try:
            return self.planner(contents)
        except Exception as error:  # it is the caller's, and must not fail those who share its commit
            return error

    def depends_on(self, unconfirmed: Iterable[UnconfirmedCommit], contents: Contents) -> list[UnconfirmedCommit]:
        """Return the unconfirmed commits whose ending would change what this write does or says."""

        def effect(supposed: Contents) -> object:
            outcome = self.outcome(supposed)
            if not isinstance(outcome, Plan):
                return str(outcome)
            return [record.id for record in outcome.records], outcome.rows

        return [attempt for attempt in unconfirmed if effect(contents.including(attempt.records)) != effect(contents)]

    def stored_plan(self, contents: Contents) -> Plan[Any] | None:
        """Return the plan that an earlier try has carried out, if any."""
        return next((plan for _, plan in self.sent if contents.holds(plan.records)), None)

    def answer_despite(
        self, cause: str, unconfirmed: Iterable[UnconfirmedCommit], current: Callable[[], Contents]
    ) -> Any:
        """Return the answer if the write is known to be stored. Otherwise raise an error that says what is known."""
        # A sync updates the contents and then settles, so they are read in the other order.
        unsettled = [attempt for attempt in unconfirmed if not attempt.is_settled]
        contents = current()
        if plan := self.stored_plan(contents):
            return plan.answer
        if ours := [attempt for attempt, _ in self.sent if attempt in unsettled]:
            raise InDoubtError(_UNKNOWN.format(cause), ours, [plan for _, plan in self.sent])
        outcome = self.outcome(contents)
        plans = [outcome] if isinstance(outcome, Plan) and outcome.records else []
        if earlier := self.depends_on(unsettled, contents):
            is_retry = plans and any(contents.including(attempt.records).holds(plans[0].records) for attempt in earlier)
            raise InDoubtError((_UNKNOWN if is_retry else _EARLIER_UNKNOWN).format(cause), earlier, plans)
        if contents.is_loaded and not plans:  # by the last copy there was nothing to save, but it may be out of date
            raise StoreError(f"The board could not be checked, so nothing was changed: {cause}. Try again later.")
        raise StoreError(f"Not saved: {cause}. Try again later; that never adds a row twice.")


def plan_together(
    writes: Iterable[Write], contents: Contents, unconfirmed: Iterable[UnconfirmedCommit]
) -> dict[Write, Plan[Any]]:
    """Return the plans that can share a commit, each made as if those before it were stored.

    A write with nothing to store is answered here, unless its answer could rest on one of those plans.
    """
    plans: dict[Write, Plan[Any]] = {}
    supposed = contents
    for write in writes:
        if stored := write.stored_plan(contents):
            write.answer.set_result(stored.answer)
            continue
        outcome = write.outcome(supposed)
        if isinstance(outcome, Plan) and outcome.records:
            plans[write], supposed = outcome, supposed.including(outcome.records)
        elif plans:
            continue
        elif write.depends_on(unconfirmed, contents):
            write.answer.set_exception(HubError("the Hub may still be working on it"))
        elif isinstance(outcome, Plan):
            write.answer.set_result(outcome.answer)
        else:
            write.answer.set_exception(outcome)
    return plans

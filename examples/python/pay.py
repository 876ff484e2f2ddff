"""Pays once for each NAME, however often and wherever it runs: pay.py NAME TO AMOUNT. See docs/pay-from-an-app.md."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import httpx
from lockgate_client import AuthenticatedClient, models
from lockgate_client.api.default import build, commit, get_action, get_review, list_actions
from lockgate_client.types import Response

T = TypeVar("T")
RERUN = "A request without an answer may have paid. Run again with the same NAME to find out."


def insist(send: Callable[[], Response[T | models.ErrorEnvelope]]) -> T:
    """Sends the very same request again after a lost answer, a 408, a 429 or a 5xx."""
    for pause in (0, 1, 2, 4, 8, 15):
        time.sleep(pause)
        try:
            response = send()
        except (httpx.TransportError, ValueError, KeyError, TypeError):  # A proxy's error has another shape.
            continue
        if response.status_code in (408, 429) or response.status_code >= 500:
            continue
        if response.parsed is None or isinstance(response.parsed, models.ErrorEnvelope):
            sys.exit(f"refused: {response.content.decode()}\n{RERUN}")
        return response.parsed
    sys.exit(RERUN)


def earlier(client: AuthenticatedClient, name: str, arguments: dict[str, str]) -> models.Action | None:
    """The Action that has this name, unless it is known to have moved nothing."""
    named: models.ActionPage = insist(lambda: list_actions.sync_detailed(client=client, reference=name))
    if not named.actions or (named.actions[0].outcome and named.actions[0].outcome.funds == "not_moved"):
        return None
    reviewed: models.ReviewResponse = insist(lambda: get_review.sync_detailed(named.actions[0].id, client=client))
    if [call.arguments for call in reviewed.build.origin.operations] != [arguments]:
        sys.exit(f"{name} is the name of another payment")
    return reviewed.action


def new(client: AuthenticatedClient, name: str, arguments: dict[str, str]) -> models.Action:
    """The server gives a reference to one Build only, so two runs at once cannot both pay."""
    family = models.Family.EVM if arguments["to"].startswith("0x") else models.Family.SVM
    transfer = {"operation": f"{family}_transfer", "arguments": arguments, "reference": name}
    request = models.OperationsRequest.from_dict(transfer)
    made: models.Build = insist(lambda: build.sync_detailed(family, client=client, body=request))
    if made.simulation and made.simulation.status != "passed":
        sys.exit(f"it would fail: {json.dumps(made.simulation.warnings)}")
    committed: models.CommitResponse = insist(
        lambda: commit.sync_detailed(family, client=client, body=models.BuildRequest(made), idempotency_key=made.digest)
    )
    [action] = committed.result.actions if committed.result else committed.results or []
    return action


def pay(client: AuthenticatedClient, name: str, to: str, amount: str) -> None:
    arguments = {"to": to, "amount": amount}
    action = earlier(client, name, arguments) or new(client, name, arguments)

    # Only the Action's state says whether it is paid. An empty `requests` does not.
    print(f"{action.id} is {action.state}: {action.review_url}", flush=True)
    action_id = action.id
    while action.state in ("pending", "submitted"):
        action = insist(lambda: get_action.sync_detailed(action_id, client=client, wait=20_000))
    if action.state != "completed":
        sys.exit(f"{action.id} is {action.state}")
    print("paid")


if len(sys.argv) != 4:
    sys.exit(__doc__)
with AuthenticatedClient(os.environ["LOCKGATE_URL"], os.environ["LOCKGATE_TOKEN"], timeout=httpx.Timeout(60)) as client:
    pay(client, *sys.argv[1:])

"""Pays once for each NAME, however often this user runs it: pay.py NAME TO AMOUNT. See docs/pay-from-an-app.md."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import httpx
from lockgate_client import AuthenticatedClient, models
from lockgate_client.api.default import build, commit, get_action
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


def pay(client: AuthenticatedClient, name: str, to: str, amount: str) -> None:
    family = models.Family.EVM if to.startswith("0x") else models.Family.SVM

    # A new Build is a new payment. So it is saved before the commit, and a later run commits the same one.
    saved, arguments = Path.home() / ".lockgate-payments" / f"{name}.json", {"to": to, "amount": amount}
    saved.parent.mkdir(exist_ok=True)
    if not saved.exists():
        transfer = models.OperationsRequest.from_dict({"operation": f"{family}_transfer", "arguments": arguments})
        new: models.Build = insist(lambda: build.sync_detailed(family, client=client, body=transfer))
        if new.simulation and new.simulation.status != "passed":
            sys.exit(f"it would fail: {json.dumps(new.simulation.warnings)}")
        with tempfile.NamedTemporaryFile("w", dir=saved.parent) as draft:
            print(json.dumps(new.to_dict()), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, saved)  # Whole or not at all, and never over another run's.
    body = models.BuildRequest(models.Build.from_dict(json.loads(saved.read_text())))
    if body.build.origin.operations[0].arguments != arguments:
        sys.exit(f"{name} is the name of another payment")
    committed: models.CommitResponse = insist(
        lambda: commit.sync_detailed(family, client=client, body=body, idempotency_key=body.build.digest)
    )

    # Only the Action's state says whether it is paid. An empty `requests` does not.
    [action] = committed.result.actions if committed.result else committed.results or []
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

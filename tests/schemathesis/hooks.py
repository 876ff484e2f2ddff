"""Mixes the requests of examples.json into those that Schemathesis generates, and counts answers in statuses.json.

Each example is first sent as it is. After that, a request is left as it was generated, or is given real ids, or is
an example in which one value is replaced.
"""

import atexit
import collections
import copy
import json
import pathlib
import random
import urllib.parse

import schemathesis

GIVEN = json.loads(pathlib.Path("examples.json").read_text())
SPARE = GIVEN["spare"]
EXAMPLES = GIVEN["examples"] | SPARE["examples"]

chance = random.Random(1)
# The last does not compress, so it is too long for a PostgreSQL index.
AWKWARD = ["", "\0", "a\0b", "\u202e", "%", "'", "-1", "0x", "9" * 80, chance.randbytes(2000).hex()]
NUMBERS = [0, -1, 0.5, 2**31, 2**53, 2**63 - 1, 2**63, 2**64 - 1, str(2**64 - 1), str(2**256 - 1)]

sent = collections.Counter()
statuses = collections.defaultdict(collections.Counter)
atexit.register(lambda: pathlib.Path("statuses.json").write_text(json.dumps(statuses)))


def places(value):
    """Every (container, key) within a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        yield value, key
        yield from places(value[key])


def spoil(body, generated):
    container, key = chance.choice(list(places(body)))
    others = [holder[name] for holder, name in places([generated]) if isinstance(holder[name], (str, int, dict, list))]
    container[key] = chance.choice(chance.choice([AWKWARD, AWKWARD, NUMBERS, others or [None]]))


def bearer(token):
    def authorise(request):
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    return authorise


def name_of(case):
    return case.operation.definition.raw["operationId"]


def is_documented(case):
    return case.method.upper() == case.operation.method.upper()


@schemathesis.hook
def before_load_schema(context, document):
    # Generating Builds would take half the time, and each would be refused for its attestation before it is read.
    document["components"]["schemas"]["BuildRequest"]["properties"]["build"] = {"type": "object"}
    # OpenAPI 3.1 has no way to describe a stream. Our schema is of an event's data, and Schemathesis wants one of its fields.
    stream = document["paths"]["/v1/agent/chat/{sessionId}/stream"]["get"]["responses"]["200"]["content"]["text/event-stream"]
    data = {"type": "string", "contentMediaType": "application/json", "contentSchema": stream["schema"]}
    stream["schema"] = {"type": "object", "required": ["event", "data"], "properties": {"data": data}}


@schemathesis.hook
def before_call(context, case, kwargs):
    name = name_of(case)
    holder = SPARE if name in SPARE["examples"] else GIVEN["idle"] if name in GIVEN["idle"]["operations"] else GIVEN
    kwargs["auth"] = bearer(holder["token"])
    if not is_documented(case):
        return
    examples = EXAMPLES.get(name, [{}])
    example = copy.deepcopy(examples[sent[name] % len(examples)])
    way = "example" if sent[name] < len(examples) else chance.choice(["generated", "ids", "spoilt", "spoilt"])
    sent[name] += 1

    if way != "generated":
        real = GIVEN["path"] | example.get("path", {})
        case.path_parameters = {key: real[key] for key in case.path_parameters}
    if way == "example" or (way == "spoilt" and "body" in example):
        case.query = example.get("query", {})
        case.headers = {"Idempotency-Key": f"{name}-{sent[name]}"}
        if "body" in example:
            if way == "spoilt":
                spoil(example["body"], case.body)
            case.body, case.media_type = example["body"], "application/json"
    elif way == "spoilt":
        values = chance.choice([case.path_parameters, case.query]) or {}
        if values:
            value = str(chance.choice(AWKWARD[1:] + NUMBERS))
            values[chance.choice(list(values))] = value if values is case.query else urllib.parse.quote(value)

    # A long poll that does as it is asked is no hang.
    wait = str((case.query or {}).get("wait"))
    if wait.isdecimal() and len(wait) < 6 and int(wait) <= 30_000:
        case.query["wait"] = int(wait) % 50
    # Nor is a stream that has nothing to send after its cursor.
    if name == "stream_events":
        for values, key in [(case.query, "cursor"), (case.headers, "Last-Event-ID")]:
            if str((values or {}).get(key)).strip().isdecimal():
                values[key] = "0"


@schemathesis.hook
def after_call(context, case, response):
    if is_documented(case):
        statuses[name_of(case)][response.status_code] += 1

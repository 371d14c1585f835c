# mypy: disable-error-code="import-not-found, import-untyped"
"""Records or replays GETs with vcrpy: vcr_gets.py all|none API COUNT."""

import json
import sys

import requests
import vcr

mode, api, count = sys.argv[1:]
with (
    vcr.use_cassette("cassette.json", serializer="json", record_mode=mode),
    requests.Session() as session,
):
    session.trust_env = False
    print(json.dumps([session.get(f"{api}/items/{n}").json()["price"] for n in range(int(count))]))
